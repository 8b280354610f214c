# Through Anthropic's OpenAI-compatible API.
name: claude-haiku-4-5
provider:
  url: https://api.anthropic.com/v1
  key_env: ANTHROPIC_API_KEY
  key_page: https://console.anthropic.com/settings/keys
  prices:
    claude-haiku-4-5: {input: 1.00, output: 5.00}
context_window: 200000
max_tokens: 4096
omit: [seed, response_format]  # it ignores both
thinking_on: {thinking: {type: enabled, budget_tokens: 2048}, temperature: 1}
thinking_off: {}
