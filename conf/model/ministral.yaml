defaults:
  - /provider: huggingface
  - _self_
name: mistralai/Ministral-3-8B-Instruct-2512
open_weights: true
ollama: ministral-3:8b
context_window: 262144
thinking_on: null
thinking_off: {}
vllm:
  tool_parser: mistral
  args: --tokenizer-mode mistral --config-format mistral --load-format mistral
  weights_gb: 10.5
  cache_kb: 140
