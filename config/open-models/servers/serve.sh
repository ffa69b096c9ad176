#!/usr/bin/env bash
# Serve the open-models study's models (Ollama) and gateway (LiteLLM) on loopback, until Ctrl-C.
# Usage: serve.sh FOLDER    The weights, about 8 GB, are kept in FOLDER.
: "${LITELLM_MASTER_KEY:?set it to sk- and a long random string; the study uses it as its key}"
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"
export OLLAMA_MODELS=$PWD/store OLLAMA_MAX_LOADED_MODELS=4 OLLAMA_KEEP_ALIVE=-1 OLLAMA_NO_CLOUD=1
# Reading a prompt costs more than answering it, so keep many short prompts cached, which only the
# new engine can do. The round of protocol probes has long ones: serve it with SLOTS=12 CONTEXT=2048.
export OLLAMA_NUM_PARALLEL=${SLOTS:-112} OLLAMA_CONTEXT_LENGTH=${CONTEXT:-128}
export OLLAMA_NEW_ENGINE=1 OLLAMA_MULTIUSER_CACHE=1 OLLAMA_FLASH_ATTENTION=1
export LITELLM_LOCAL_MODEL_COST_MAP=True

ollama serve > ollama.log 2>&1 &
trap 'kill $(jobs -p)' EXIT
until ollama list > /dev/null 2>&1; do sleep 1; done

import() { # size, quantisation, name
    ollama show "$3" > /dev/null 2>&1 && return
    hf download "HuggingFaceTB/SmolLM2-$1-Instruct" --local-dir "models/$1" \
        --include '*.json' --include model.safetensors --include merges.txt
    cp "$here/Modelfile" "models/$1/"
    (cd "models/$1" && ollama create -q "$2" "$3")
}
import 135M q8_0 smollm2-135m
import 360M q8_0 smollm2-360m
import 1.7B q8_0 smollm2-1.7b
import 1.7B q4_K_S smollm2-1.7b-q4

litellm --config "$here/litellm.yaml" --host 127.0.0.1 --port 4000 > litellm.log 2>&1 &
echo "Ollama is on port 11434, and LiteLLM is starting on port 4000."
wait
