"""Finding an error in a body, and saying which kind it is.

The kind decides whether a request is bought again, so "rate_limit" and "overloaded" need an
explicit rejection. Any unclear case is "server".
"""

import re
import string as ascii_sets
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any

from relay_assay.wire.types import Failure, FailureKind
from relay_assay.wire.values import (
    Json,
    as_text,
    count,
    dig,
    has_content,
    number,
    objects,
    storable,
    string,
)

MAX_MESSAGE = 1000
_SEARCHED = 4000
_KEY_CHARACTERS = ascii_sets.ascii_letters + ascii_sets.digits + "-_.*+/="
_PAYLOADS = ("choices", "output", "content", "candidates", "type")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_MONEY = _any_of(
    r"insufficient[_ ](\w+[_ ])?(quota|balance|credit|funds)",
    r"(balance|credits?)[_ ](is |are )?(too low|exhausted|depleted|insufficient|not enough)",
    r"quota[_ ](is |has been )?(not enough|exhausted|used up)",
    r"spend(ing)?[_ ](limit|cap)|usage[_ ]limit|billing_(error|hard_limit|not_active)",
    r"budget[_ ](has been )?exceeded|exceeded ?budget|key limit exceeded",
    r"pre_consume_token_quota_failed|arrearage|\"quotaId\": \"[^\"]{0,100}PerDay",
    "(额度|余额|配额)(不足|已?用[尽完]|已?耗尽)|欠费|预扣费额度失败",
)
# A plan's allowance for some hours, a day, a week or a month.
_PERIOD = r"(\b(daily|weekly|monthly)|\b\d+[- ]hours?|\bper[- ](day|week|month))\b"
_PLAN_SPENT = _any_of(
    rf"{_PERIOD}[^.]{{0,30}}(limit|quota|allowance)|(limit|quota|allowance)[^.]{{0,60}}{_PERIOD}",
    r"(daily|weekly|monthly)_(limit|quota)",
    r"(plan|subscription|package) (has |is )?expired|allowance (is |has been )?(used up|exhausted)",
    "(小时|[每本今当][日天周月]|[日周月]度?[限额])[^。]{0,20}(上限|用[尽完]|耗尽|超[出限])",
    "(套餐|订阅)已?(到期|过期|用[尽完])|(使用|用量|额度)已?达?到?上限|限额已?(用[尽完]|耗尽)",
)
_BY_THE_MINUTE = _any_of(r"per[- _]?(min|sec)|\b[RT]PM\b", "分钟|每秒|并发")
# Not the "codex" in a model's name.
_CLIENT = r"(claude[ _-]?code|(?<![\w.]-)codex(?![\w-])|gemini[ _-]cli|coding agents?|官方客户端)"
_ONE_CLIENT = _any_of(
    rf"(\bonly|restricted to|[仅只](限|允许|支持|能|可|供))[^.。]{{0,40}}{_CLIENT}",
    rf"{_CLIENT}[ _]?(clients?[ _]|cli )?(only\b|专用)|请(使用|在)[^。]{{0,10}}{_CLIENT}",
    r"unauthorized client",
)
# OpenAI says this of an empty account, and Gemini of a limit for the minute.
_OVER_QUOTA = _any_of("exceeded your current quota")
_PASSING = _any_of("RESOURCE_EXHAUSTED|retry in|PerMinute")
_BAD_KEY = _any_of(
    r"authentication_error|unauthenticated|unauthorized",
    r"(invalid|incorrect|missing|expired)[_ ](x-)?(api[_ -]?key|(access |bearer )token)",
    r"api[_ ]key[_ ](is )?(invalid|not valid|expired)",
    "无效的?令牌|令牌(已过期|无效|状态不可用|验证失败)|未提供令牌",
)
_ABOUT_KEY = _any_of(r"(\b|_)(key|token|account|credentials?)\b|令牌|密钥|用户|账[户号]")
_NO_MODEL = _any_of(
    r"model_not_found|not_found_error|(unknown|invalid|no such) model|not a valid model",
    r"\bmodel\b[^,;]{0,100}(not found|not exist)|模型不存在",
    "unknown provider for model|no healthy deployments|model_price_error|(倍率|价格)未配置",
)
# These two name the key's group or the model, and the words of a name mean nothing.
_NO_CHANNEL = _any_of("no available channel|failed to get available channel|无可用渠道")
_NOT_SOLD = _any_of(
    r"(no|not have|not allowed to|no permission to) access (to )?(this |the |any )?(model|group)",
    "model_access_denied|无权(访问|使用)[^。]{0,60}(模型|分组)|分组[^。]{0,60}已被弃用",
)
# Gateways answer these with a 500 or a 503, though they have sent nothing upstream.
_NO_UPSTREAM = _any_of(
    r"\bno[_ ](available|healthy)[_ ](\w+ ){0,2}(account|key|upstream|provider|credential)s?\b",
    r"\bno (\w+ )?(auth|accounts?|keys?|deployments?) available|auth_(not_found|unavailable)",
    "(executor|provider)_not_found|(无|没有)可用的? ?(\\w+ )?(账[号户]|密钥)",
)
_NOT_CONVERTED = _any_of(
    "(convert_request|count_token|gen_relay_info|read_request_body)_failed|invalid_api_type",
    r'"code": "(invalid_request|bad_request_body)"|model_mapped_error|_override_invalid',
    # Over Messages, new-api leaves its code out.
    r'"new_api_error".{0,100}(not implemented|endpoint not supported|invalid api type)',
)
_FILTERED = _any_of("sensitive[_ ]words?[_ ]detected|敏感词")
# An earlier try reached an upstream, which may have served it.
_TRIED = _any_of(r"上一错误|retries|\btimed? ?out|accounts exhausted")
_RATE = _any_of(r"rate[_ -]?limit|too many requests|slow_down|RESOURCE_EXHAUSTED", "频繁|限流")
_OVERLOAD = _any_of("overloaded|high demand", "负载已饱和|过载")
_INVALID = _any_of("invalid_request|invalid_argument|invalid_prompt")

# MiniMax answers 200, and puts one of these codes in `base_resp`. Each with the status it means.
_BASE_RESP = {1002: 429, 1004: 401, 1008: 402, 2013: 400, 2049: 401, 2056: 402}

_BY_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "quota",
    404: "not_found",
    405: "not_found",
    407: "unreachable",
    408: "timeout",
    429: "rate_limit",
    451: "blocked",
    # A gateway gave up on its upstream, which may have gone on to answer.
    499: "server",
    501: "not_found",
    529: "overloaded",
}

_SIGNS = frozenset(("error", "base_resp", "success", "message", "msg", "detail"))


def find_error(document: Json) -> Json | None:
    """The error that a body or an event holds, whatever the status was."""
    if _SIGNS.isdisjoint(document) and document.get("type") != "error":
        return None
    error = document.get("error")
    if has_content(error):
        return error if isinstance(error, dict) else {**document, "message": as_text(error)}
    if code := count(dig(document, "base_resp", "status_code")):
        said = string(dig(document, "base_resp", "status_msg"))
        return {"message": f"{said} ({code})".strip(), "base_resp": code}
    if document.get("type") == "error" or document.get("success") is False:
        return document
    flat = document.get("message") or document.get("msg") or document.get("detail")
    if flat and not any(document.get(name) for name in _PAYLOADS):
        return document if isinstance(flat, str) or "detail" in document else None
    return None


def classify(status: int, headers: Mapping[str, str], error: Json) -> Failure:
    if status == 200:
        status = _BASE_RESP.get(count(error.get("base_resp")) or 0, status)
    inside_success = 200 <= status < 300
    code = _inner_status(error) if inside_success else status
    said = error.get("message") or error.get("msg") or error.get("detail") or error
    message = as_text(said) if said else f"HTTP {status}"
    # The codes first, so that a long message cannot push them past the length limit.
    codes = as_text({name: value for name, value in error.items() if name != "message"})
    kind = _kind(code, f"{codes[:_SEARCHED]} {message[:_SEARCHED]}")
    if kind == "quota":
        message += _reset_date(error)
    return Failure(kind, shorten(message), _retry_after(headers, error), inside_success)


def shorten(message: str) -> str:
    """Never cuts inside a word: half a key would escape redaction."""
    if len(message) > MAX_MESSAGE:
        message = message[:MAX_MESSAGE].rstrip(_KEY_CHARACTERS) + "…"
    return storable(message)


def _reset_date(error: Json) -> str:
    """Most plans give the date in the message itself, and some beside it."""
    seconds = count(error.get("resets_at"))
    if not seconds or seconds > 10**10:
        return ""
    return f" (it resets at {datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC)"


def _inner_status(error: Json) -> int | None:
    codes = (count(error.get(name)) for name in ("code", "status", "status_code"))
    return next((code for code in codes if code and 400 <= code < 600), None)


@lru_cache(maxsize=256)  # an endpoint that fails says the same again and again
def _kind(status: int | None, words: str) -> FailureKind:
    if status is not None and 300 <= status < 400:
        return "setup"
    if status is not None and not 400 <= status <= 500 and status not in (501, 503, 529):
        return "server"
    if _NO_CHANNEL.search(words) and status != 429:
        return "not_found"
    if status in (401, 403) and _NOT_SOLD.search(words):
        return "not_sold"
    if _ONE_CLIENT.search(words):
        return "client_only"
    if status in (500, 503) and (kind := _refused_by_gateway(words)):
        return kind
    if _PLAN_SPENT.search(words) and not _BY_THE_MINUTE.search(words):
        return "quota"
    if _NO_MONEY.search(words) or (_OVER_QUOTA.search(words) and not _PASSING.search(words)):
        return "quota"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status == 403:
        if _RATE.search(words):
            return "rate_limit"
        return "auth" if _BAD_KEY.search(words) or _ABOUT_KEY.search(words) else "blocked"
    if _NO_MODEL.search(words):
        return "not_found"
    # In a 5xx, the bad key is the relay's own.
    if (status is None or status < 500) and _BAD_KEY.search(words):
        return "auth"
    if status is not None and status < 500:
        return "invalid"
    if _OVERLOAD.search(words):
        return "overloaded"
    if _RATE.search(words):
        return "rate_limit"
    return "invalid" if status is None and _INVALID.search(words) else "server"


def _refused_by_gateway(words: str) -> FailureKind | None:
    if _TRIED.search(words):
        return None
    if _NO_UPSTREAM.search(words):
        return "overloaded"
    if _FILTERED.search(words):
        return "blocked"
    return "invalid" if _NOT_CONVERTED.search(words) else None


def _retry_after(headers: Mapping[str, str], error: Json) -> float | None:
    milliseconds = number(headers.get("retry-after-ms"))
    waits: list[Any] = [
        None if milliseconds is None else milliseconds / 1000,
        number(headers.get("retry-after")),
        _seconds_between(headers.get("date", ""), headers.get("retry-after", "")),
        *(
            number(string(detail.get("retryDelay")).removesuffix("s"))
            for detail in objects(error.get("details"))
        ),
    ]
    return next((wait for wait in waits if wait is not None and wait >= 0), None)


def _seconds_between(now: str, then: str) -> float | None:
    """By the server's own clock, so that a stored reply always reads the same."""
    try:
        start, end = parsedate_tz(now), parsedate_tz(then)
        return max(0.0, float(mktime_tz(end) - mktime_tz(start))) if start and end else None
    except (ValueError, OverflowError):
        return None
