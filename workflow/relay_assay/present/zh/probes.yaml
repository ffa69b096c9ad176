# The checks from echo to speed.

# Shared
"That was so in {k} of {n} replies.": "{n} 条回复中有 {k} 条如此。"
"That was so in {k} of {n} replies, against {official_k} of {official_n} officially.": "{n} 条回复中有 {k} 条如此，官方 {official_n} 条中有 {official_k} 条。"
"This model or protocol does not take these requests.": "该模型或协议不接受这类请求。"
"No difference in: {aspects}.": "未见差异：{aspects}。"
"Too few usable replies to judge: {aspects}.": "可用回复太少，无法判断：{aspects}。"
"No official result to compare with: {aspects}.": "没有可作对照的官方结果：{aspects}。"

# echo
"The model field says {names} in {k} of {n} replies.": "{n} 条回复中有 {k} 条的 model 字段为 {names}。"
"Its error messages name the model {names}.": "其错误信息提到了模型 {names}。"
"Ids, model names or errors point to {hosts} in {n} replies.": "{n} 条回复的 ID、模型名或错误信息指向 {hosts}。"
"It adds JSON keys that are typical of {hosts}.": "回复中多出了 {hosts} 特有的 JSON 字段。"
"Its ids have several shapes, as from several backends: {x}.": "其 ID 有多种格式，像是来自多个后端：{x}。"
"Its ids are not shaped like the official ones: {x}.": "其 ID 格式与官方不同：{x}。"
"Its headers are those of {program}.": "其响应头是 {program} 的。"

# protocol
"The reply lacks what clients read: {names}.": "响应体缺少客户端要读取的字段：{names}。"
"The stream lacks what clients read: {names}.": "流缺少客户端要读取的字段：{names}。"
"Absent from {aspect}: {names}.": "{aspect}中缺少：{names}。"
"Added to {aspect}: {names}.": "{aspect}中多出：{names}。"
"A request for a stream gets no well-formed stream.": "流式请求没有得到格式正确的流。"
"A request for one JSON body gets a stream or something unreadable.": "非流式请求得到的是流或无法解析的内容。"
"The stream is not in the official form: {codes}.": "流的格式与官方不符：{codes}。"
"A request with {aspect} is accepted, so that setting is dropped or changed.": "带有{aspect}的请求被接受，说明该设置被丢弃或改写。"
"A request with {aspect} gets HTTP {own}, and {official} officially.": "带有{aspect}的请求得到 HTTP {own}，官方为 {official}。"

# parameters
"The answer runs far past an output cap of {cap} tokens.": "回答远远超出 {cap} 个 token 的输出上限。"
"The answer runs past the stop sequence.": "回答越过了停止序列。"
"The model does not know what the system prompt said.": "模型不知道系统提示词的内容。"
"The model quotes instructions that were not sent: \"{x}\".": "模型引述了并未发送的指令：“{x}”。"
"The model names tools that were not sent: {x}.": "模型列出了并未发送的工具：{x}。"
"The response repeats instructions or tools that were not sent.": "响应回显了并未发送的指令或工具。"
"From low to high effort the output changes by {own}, against {official} officially.": "推理强度从低调到高，输出量变化为 {own}，官方为 {official}。"

# tools
"A tool that the prompt asks for is not called.": "提示词要求的工具没有被调用。"
"No tool is ever called, as if the tools were removed.": "从未调用任何工具，像是工具被移除了。"
"The model does not know what its tool returned.": "模型不知道工具返回了什么。"
"A call's arguments do not fit the tool's schema.": "调用参数不符合工具的 schema。"
"A call's arguments are not those in the prompt.": "调用参数与提示词给出的不一致。"
"A call lacks its id, its index or its finish reason.": "工具调用缺少 id、index 或结束原因。"
"A tool is called where none is needed.": "不需要工具时却调用了工具。"
"A tool is called although the request forbids it.": "请求已禁止调用工具，但仍调用了工具。"

# streaming
"All {n} streams held their whole text in one chunk.": "全部 {n} 次流式回复都把全文放在一个数据块里。"
"In all {n} streams the text came in one burst, after a wait.": "全部 {n} 次流式回复都是先等待，再一次性送出全文。"

# text
"Chinese text is damaged.": "中文出现乱码。"
"Emoji are damaged.": "表情符号损坏。"
"The text holds invisible characters.": "文本中含有不可见字符。"
"Text is added to the answer: \"{text}\".": "回答中被加入了文字：“{text}”。"

# context
? "In a prompt of about {tokens} tokens, the codes at {depths} of its length were missed in all {n} tries. In a short prompt they were found."
: "在约 {tokens} 个 token 的提示词中，位于 {depths} 处的编码 {n} 次均未找到；在短提示词中则能找到。"

# cache
"A repeated prompt is never reported as read from the cache.": "重复的提示词从未被报告为命中缓存。"
"Text that was never sent before is reported as read from the cache.": "从未发送过的文本被报告为命中缓存。"
"A request for random words gets the very same answer again.": "要求随机词语的请求再次得到完全相同的回答。"

# metering
"Input counts carry a fixed surplus of {extra} tokens.": "输入计数固定多出 {extra} 个 token。"
"Input counts are multiplied by {factor:.2f}.": "输入计数被乘以 {factor:.2f}。"
"Input counts are {least} to {most} tokens too high.": "输入计数多出 {least} 至 {most} 个 token。"
"That happens only when no system prompt is sent.": "仅在不发送系统提示词时如此。"
"That starts between {low} and {high} tokens of input.": "该现象从 {low} 至 {high} 个输入 token 之间的某处开始。"
"Some input counts are below the official.": "部分输入计数低于官方。"
"A prompt of {characters} characters is counted as {tokens} tokens.": "{characters} 个字符的提示词被计为 {tokens} 个 token。"
"An answer that officially counts {official} output tokens is counted as {own}.": "官方计为 {official} 个输出 token 的回答被计为 {own} 个。"
"Its count endpoint gives {count} tokens for a request that is billed as {billed}.": "其计数接口给出 {count} 个 token，而同一请求按 {billed} 个计费。"
"Tokens read from the cache are counted again as fresh input.": "从缓存读取的 token 又被计入了新输入。"

# speed
"{k} of {n} requests were delivered.": "{n} 个请求中有 {k} 个成功送达。"
"Failures by kind: {kinds}.": "失败类型：{kinds}。"
"Its replies leave the model field empty.": "它的回复中 model 字段为空。"
"The relay replays stored answers: {k} of its {n} replies repeat an earlier one, with the same id. They cannot show which model runs.": "中转站在重放已存的回答：它的 {n} 条回复中有 {k} 条与先前的回复相同，id 也相同。这些回复无法说明实际运行的是哪个模型。"
"The official side replays stored answers: {k} of its {n} replies repeat an earlier one, with the same id. Turn off the response cache in front of it, and repeat.": "官方一侧在重放已存的回答：它的 {n} 条回复中有 {k} 条与先前的回复相同，id 也相同。请关闭它前面的响应缓存后重试。"
"What follows holds for each of those {n} faults.": "以下情况对这 {n} 个问题都成立。"
