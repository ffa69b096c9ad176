# Only for collecting the open-models study again. LiteLLM's pins clash with ours, so it lives apart.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - ollama=0.24.0=cpu*
  - pip
  - pip:
      - huggingface_hub
      - litellm[proxy]==1.108.22
