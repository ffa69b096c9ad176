"(none)": "（无）"
"Reply": "回复"
"The first request that the check cites.": "该检查引用的第一个请求。"
"Send it several times, and compare the replies with what the check found.": "请多发送几次，并将回复与检查结果对照。"
