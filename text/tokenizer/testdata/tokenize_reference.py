"""Prints what the tokenizers package does with awkward texts, as a line of JSON for each tokenizer.

Usage: tokenize_reference.py TEXTS [FILE]...    Without files, it takes those of made.py.
"""

# ruff: noqa: SIM905 - the lists are far shorter as strings

import json
import random
import sys
from itertools import accumulate
from pathlib import Path

import made
from tokenizers import Encoding, Tokenizer

FRAGMENTS = [
    *made.WORDS * 2,
    *[" "] * 30,
    *"a a a b ab The THEM É 'S 'LL 'ſ K İ ΟΔΟΣ ß ﬁ ² ½ Ⅷ ٣ 1234567 x_y".split(),
    *"한국어 ひらがなカー हिन्दी ไทย ¿ … 。 `` '' $ + -".split(),
    *". , ! ? ' ] { <s> </s> <unk> <new> <0x41> ## ▁ Ġ 👍🏽 👨‍👩‍👧 🇫🇷 ㍿ ﷺ ｶﾞ Å".split(),
    *["a a", "  ", "\n", "\n\n", "\r\n", "\t", "\0", "\x01", "\x1c", "\x85", "\xa0", "\xad", "\u2028", "\u3000"],
    *["\u200b", "\ufeff", "\ufffd", "e\u0301", "A\u0301", "\u0301", "\u0323", "\u0345", "\u0344", "\u0f73", "\u0600"],
    *["\u1112\u1161\u11ab", "\u1161", "\u11ab", "\u0b47\u0b3e", "o" + "\u0301\u0323" * 20, "a" * 21],
    *[
        "\u32ff",
        "\u1df8",
        "\u2e43",
        "\u019b",
        "\ua7dc",
        "\U00011935\U00011930",
        "\U0002ebf0",
        "\U0010ffff",
    ],  # from newer Unicode
]


def random_text(dice: random.Random, fragments: list[str]) -> str:
    def fragment() -> str:
        if dice.random() < 0.9:
            return dice.choice(fragments)
        code = dice.randrange(dice.choice([0x80, 0x400, 0x3400, 0x20000]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    return "".join(fragment() for _ in range(dice.choice([0, 1, 2, 3, 5, 8, 13, 21, 34])))


def byte_offsets(encoding: Encoding, texts: list[str]) -> list[made.Json]:
    starts = [0, *accumulate(len(character.encode()) for character in max(texts, key=len))]
    return [{"Start": starts[start], "End": starts[end]} for start, end in encoding.offsets]


def random_texts(dice: random.Random, fragments: list[str]) -> list[str]:
    if dice.random() < 0.75:
        return [random_text(dice, fragments)]
    # Offsets count characters, and the package does not always tell of which text. In ASCII that does not matter.
    return [random_text(dice, fragments).encode("ascii", "ignore").decode() for _ in range(2)]


def encoded(tokenizer: Tokenizer, dice: random.Random, fragments: list[str]) -> made.Json:
    texts = random_texts(dice, fragments)
    special, limit = dice.random() < 0.8, dice.choice([0, 0, 0, dice.randrange(6, 30)])
    case: made.Json = {"Texts": texts, "Options": {"NoSpecialTokens": not special, "MaxLength": limit}}
    pair = texts[1] if len(texts) == 2 else None
    tokenizer.no_truncation()
    try:
        encoding = tokenizer.encode(texts[0], pair, add_special_tokens=special)
    except Exception:  # noqa: BLE001 - the package has no narrower type
        return case
    whole = len(encoding.ids)
    if limit:
        tokenizer.enable_truncation(limit)
        encoding = tokenizer.encode(texts[0], pair, add_special_tokens=special)
    want = {"IDs": encoding.ids, "TypeIDs": encoding.type_ids, "Offsets": byte_offsets(encoding, texts)}
    return {**case, "Want": {**want, "Dropped": whole - len(encoding.ids)}}


def decoded(tokenizer: Tokenizer, ids: list[int], keep_special: bool) -> made.Json:
    return {"IDs": ids, "KeepSpecial": keep_special, "Want": tokenizer.decode(ids, not keep_special)}


def report(name: str, source: str, count: int) -> None:
    dice = random.Random(name)
    tokenizer = Tokenizer.from_str(source)
    tokenizer.no_padding()
    size = tokenizer.get_vocab_size()
    fragments = FRAGMENTS + [token.content for token in tokenizer.get_added_tokens_decoder().values()][:20]
    encodings = [encoded(tokenizer, dice, fragments) for _ in range(count)]
    lists = [case["Want"]["IDs"] for case in encodings if "Want" in case]
    lists += [[dice.randrange(min(size + 2, dice.choice([600, size + 2]))) for _ in range(12)] for _ in range(count)]
    if '"BPEDecoder"' in source or '"stop": 2' in source:  # which panic when they are given no tokens
        lists = [ids for ids in lists if any(3 <= token < size for token in ids)]
    decodings = [decoded(tokenizer, ids, dice.random() < 0.5) for ids in lists]
    print(json.dumps({"Name": name, "File": source, "Size": size, "Encodings": encodings, "Decodings": decodings}))


def main() -> None:
    count, paths = int(sys.argv[1]), sys.argv[2:]
    for path in paths:
        report(path, Path(path).read_text(encoding="utf-8"), count)
    if not paths:
        for index, (part, file) in enumerate(made.tokenizers()):
            report(f"{index} {part} {json.dumps(file[part])[:200]}", json.dumps(file), count)


if __name__ == "__main__":
    main()
