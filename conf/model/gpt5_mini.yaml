defaults:
  - /provider: openai
  - _self_
name: gpt-5-mini
context_window: 272000
max_tokens: 8192
timeout_s: 600
# Reasoning models reject max_tokens, stop, and any temperature but their own.
max_tokens_field: max_completion_tokens
temperature: null
omit: [stop]
thinking_on: {reasoning_effort: medium}
thinking_off: {reasoning_effort: minimal}
