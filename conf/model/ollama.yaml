# First: ollama pull qwen2.5:7b
name: qwen2.5:7b
provider:
  url: http://127.0.0.1:11434/v1
context_window: 4096  # where Ollama does not say
cuts_prompts: true
omit: [tool_choice]  # not every version honours it, so on the last turn the tools are withheld
thinking_on: {reasoning_effort: medium}
thinking_off: {reasoning_effort: none}
timeout_s: 600
