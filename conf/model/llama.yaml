defaults:
  - /provider: huggingface
  - _self_
name: meta-llama/Llama-4-Scout-17B-16E-Instruct
open_weights: true
ollama: llama4:scout
context_window: 131072
vllm: {tool_parser: llama4_pythonic, weights_gb: 218, cache_kb: 197}
