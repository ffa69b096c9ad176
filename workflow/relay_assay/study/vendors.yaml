# What we know of the official text APIs, read from their documentation and SDKs.
# None of it has been tested against the live services.
#
#   models          pattern of the vendor's model names
#   urls            base URL for each protocol; the first is the default
#   prices          the vendor's id in genai-prices
#   ids             pattern of response ids, by protocol
#   count           protocols with a free count endpoint that we can call
#   legacy_cap      Chat reads `max_tokens`, not `max_completion_tokens`
#   refuses         parameters that are not supported: for which models, and over which protocol
#   ignores         the same, for parameters that are accepted and have no effect
#   regions         patterns of its other hosts, each with its own id in genai-prices, if any
#   listed          prices of models that genai-prices lacks
#   thinks          pattern of the models that think at length unless told otherwise
#   aliases         pattern of model names that are answered under another name
#   own_prompt      the most tokens that the official API has been seen to add by itself
#   cache_tokens    a prompt length that all its models cache, where 2,000 tokens are too few
#   cache_repeats   how often to repeat a prompt to see a cache hit, where 4 times are too few
as_of: 2026-12-25
vendors:
  openai:
    models: '^(gpt-|chatgpt-|o\d)'
    urls: {responses: "https://api.openai.com/v1", chat: "https://api.openai.com/v1"}
    key_env: OPENAI_API_KEY
    prices: openai
    ids: {chat: '^chatcmpl-', responses: '^resp_'}
    count: [responses]
    regions: [{host: '[a-z]+\.api\.openai\.com'}]
    aliases: '^gpt-5\.6$'
    refuses:
      - {parameter: tools, models: '^gpt-(5\.6|6)', protocol: chat}
      - {parameter: temperature, models: '^(gpt-6|o\d|gpt-5(?!\.|-chat))'}
      - {parameter: temperature, models: '^gpt-5\.', unless_effort: none}
      - {parameter: stop, models: '^(gpt-[56]|o\d)'}
  anthropic:
    models: '^claude-'
    urls: {messages: "https://api.anthropic.com/v1", chat: "https://api.anthropic.com/v1"}
    key_env: ANTHROPIC_API_KEY
    prices: anthropic
    ids: {messages: '^msg_01'}
    count: [messages]
    cache_tokens: 5000
    refuses:
      - {parameter: temperature, models: '^claude-([a-z]+-(4[-.][7-9](?!\d)|[5-9])|mythos)'}
      - {parameter: inference_geo, models: '^claude-(3|\w+-4-[0-5])'}
    ignores:
      - {parameter: effort, protocol: chat}
      - {parameter: service_tier, protocol: chat}
    aliases: '^claude-(opus|sonnet)-4-0$'
    thinks: '^claude-[a-z]+-[5-9]'
    listed:
      claude-opus-5-6: {input: 4, output: 20, cache_read: 0.2, cache_write: 5}
      claude-sonnet-5-6: {input: 2, output: 10, cache_write: 2.5}
  google:
    models: '^gemini-'
    urls:
      gemini: "https://generativelanguage.googleapis.com/v1beta"
      chat: "https://generativelanguage.googleapis.com/v1beta/openai"
    key_env: GEMINI_API_KEY
    prices: google
    count: [gemini]
    thinks: '^gemini-(2\.5|[3-9])(?!.*-lite)'
    cache_tokens: 5000
  xai:
    models: '^grok-'
    urls: {chat: "https://api.x.ai/v1", responses: "https://api.x.ai/v1"}
    key_env: XAI_API_KEY
    prices: x-ai
    own_prompt: 1243
    regions: [{host: '[a-z0-9-]+\.api\.x\.ai'}]
    aliases: '^grok-(4|4-1|code)-fast$'
    thinks: &grok_reasons '^grok-(3-mini|[4-9]|code|build)(?!.*non-reasoning)'
    refuses:
      - {parameter: stop, models: *grok_reasons}
  moonshot:
    models: '^(kimi-|moonshot-)'
    urls: {chat: "https://api.moonshot.ai/v1"}
    key_env: MOONSHOT_API_KEY
    prices: moonshotai
    regions: [{host: 'api\.moonshot\.cn'}]
    thinks: '^kimi-k(2\.[5-9]|2-thinking|[3-9])'
    legacy_cap: true
    refuses:
      - {parameter: temperature, models: '^kimi-'}
  zhipu:
    models: '^glm-'
    urls: {chat: "https://open.bigmodel.cn/api/paas/v4"}
    key_env: ZHIPU_API_KEY
    prices: zhipuai
    regions: [{host: 'api\.z\.ai', prices: zai}]
    legacy_cap: true
    thinks: '^glm-(4\.[5-9]|[5-9])'
    refuses:
      - {parameter: tool_choice_none}
  deepseek:
    models: '^deepseek-'
    urls: {chat: "https://api.deepseek.com/v1", messages: "https://api.deepseek.com/anthropic/v1"}
    key_env: DEEPSEEK_API_KEY
    prices: deepseek
    ids: {chat: '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'}
    legacy_cap: true
    aliases: '^deepseek-(chat|reasoner|v4-flash(-vision-exp)?)$'
    thinks: '^deepseek-(reasoner|flash|v[4-9])'
    cache_repeats: 5

# Services that resell these models, and how they show: patterns of their own URL, of their words
# in an error or a model's name and of their response ids, and the JSON keys that they add.
# `lacks` holds where the host serves as the official API.
hosts:
  Amazon Bedrock:
    url: 'amazonaws\.com$|\.api\.aws$'
    words: 'bedrock|ValidationException|\banthropic\.claude'
    ids: '^msg_bdrk'
  Google Vertex:
    url: 'aiplatform\.googleapis\.com$'
    words: 'vertex_?ai|aiplatform\.googleapis'
    ids: '^msg_vrtx'
    keys: [usageMetadata.trafficType]
  Azure:
    url: 'azure\.com$'
    words: '\bazure'
    keys: [prompt_filter_results, content_filters]
    lacks: [{parameter: count, protocol: responses}]
  OpenRouter:
    url: 'openrouter\.ai$'
    words: 'openrouter'
    ids: '^gen-\d'

# Relay programs, by the start of a header's name. The first match stands.
programs:
  new-api: x-new-api-
  one-api: x-oneapi-
  LiteLLM: x-litellm-
  Portkey: x-portkey-

# Makers whose APIs we do not know, by the start of their models' names. A provider that is set to
# one of these does not sell another maker's model under that name.
other_makers:
  alibaba: 'qwen|qwq'
  ant: '(ling|ring)-\d'
  baidu: 'ernie|qianfan'
  bytedance: 'doubao|ark-code|seed-'
  kuaishou: 'kat-'
  meituan: 'longcat'
  meta: 'llama'
  minimax: 'minimax'
  mistral: '(mi|code|dev|magi|mini)stral|mixtral'
  nvidia: 'nemotron'
  stepfun: 'step-\d'
  tencent: 'hunyuan|hy\d'
  xiaomi: 'mimo-'
