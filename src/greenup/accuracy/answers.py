"""What a check point's `truth` may say."""

import re

from greenup.core.legend import Legend
from greenup.core.text import name_key

CANT_TELL = "can't tell"
BLANK, UNDECIDED = -1, -2  # in place of a class id: no answer, and "can't tell"
SPELLINGS = (
    *("cant_tell", "canttell", "cannot_tell", "can_not_tell", "cant_say", "cannot_say"),
    *("dont_know", "do_not_know", "not_sure", "unsure", "unknown", "unclear", "uncertain"),
    *("无法判断", "无法判别", "无法确定", "不能判断", "不能确定", "不确定", "看不清", "不清楚"),
    *("不知道", "未知", "無法判斷", "無法確定", "不確定"),
)


def answer_id(text: str, legend: Legend) -> int | None:
    """A class's id, BLANK or UNDECIDED. None if the text is none of those."""
    if not text:
        return BLANK
    index = legend.find(text)
    if index is not None and legend.names[index] not in legend.roles.unknown:
        return index
    key = re.sub("['’‘`ʼ?.。]", "", name_key(text.replace("´", "")))
    return UNDECIDED if key in SPELLINGS or set(name_key(text)) == {"?"} else index


def offered_answers(legend: Legend) -> list[str]:
    """A model's unknown classes are its way to say "can't tell", and no kind of ground."""
    known = [name for name in legend.names if name not in legend.roles.unknown]
    return list(dict.fromkeys([*known, CANT_TELL]))
