# One LiteLLM proxy plays four relays, each under a model name of its own. Prices are per token.
model_list:
  - model_name: smollm2-1.7b
    litellm_params: &upstream
      model: openai/smollm2-1.7b
      api_base: http://127.0.0.1:11434/v1
      api_key: none
      input_cost_per_token: 0.000001
      output_cost_per_token: 0.000004

  - model_name: smollm2-1.7b-b
    litellm_params: {<<: *upstream, weight: 3}
  - model_name: smollm2-1.7b-b
    litellm_params: {<<: *upstream, model: openai/smollm2-360m, weight: 1}

  - model_name: smollm2-1.7b-c
    litellm_params: {<<: *upstream, model: openai/smollm2-1.7b-q4}

  - model_name: smollm2-1.7b-d
    litellm_params: {<<: *upstream, model: openai/smollm2-360m}

router_settings:
  num_retries: 0
  disable_cooldowns: true
