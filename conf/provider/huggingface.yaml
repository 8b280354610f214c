# Hugging Face Inference Providers, which routes through OpenRouter. The price depends on who serves each request.
url: https://router.huggingface.co/v1
key_env: HF_TOKEN
key_page: https://huggingface.co/settings/tokens
host: router.huggingface.co
thinking_on: {reasoning: {enabled: true}}
thinking_off: {reasoning: {enabled: false}}
retired:
  mistralai/Mistral-7B-Instruct-v0.1: {successor: ministral}
  Qwen/Qwen3-4B-Thinking-2507: {successor: qwen3_14b}
  Qwen/Qwen3-4B-Instruct-2507: {successor: qwen3_30b_instruct}
