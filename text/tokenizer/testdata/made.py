"""Makes small tokenizer.json files that between them have every component and option."""

# ruff: noqa: SIM905 - the lists are far shorter as strings

import base64
import random
import struct
from collections.abc import Iterator
from itertools import product
from typing import Any

from tokenizers import pre_tokenizers

type Json = dict[str, Any]

WORDS = "the them then other hello world don't it's banana aaaa abab 123 2024 café naïve 日本語 мир".split()
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
SPECIAL = ["<unk>", "<s>", "</s>"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]

PATTERNS = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lo}\p{M}]*[\p{Ll}\p{Lo}\p{M}]+(?i:'s|'ll)?|\p{Lu}+\p{Ll}*",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$",
    r"[\p{Han}]+|[\p{Lo}\p{Ll}&&[^\p{Han}]]+|\p{Hiragana}|\P{^Greek}",
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"\d{1,3}(?=(?:\d{3})*\b)|(?<=a|he)\w|(?<![a-z ])\W",
    *r"\w+ [\w]+ \b \B. ^. .$ \A\S+ .\z .\Z x* a*?b a+? a{2}? a{,2} a{2,}?n (?>a|ab)a (ab|a)(ba)* \h\H".split(),
    *r"[[:punct:]] \p{Punct} [[:alpha:][:digit:]]+ [[:^space:]]{2} [[:upper:]][[:lower:]] []a-] [^]\-a] \D\d".split(),
    *r"(?m:.)\n t(?i)h|w (?i)[k-t]+ (?i)[^k-t]+ (?i:é(?-i:a)?) \x{65e5}|\u672c|\x61 (?<name>a)|b| a{ \p{C}".split(),
    *r"\p{S}\p{Z}? [[:alnum:]]+ [[:blank:]] [[:cntrl:]] \p{ASCII}+ \p{Emoji} [a-c-e]".split(),
    *r"a+a+a+b (?i)[^\p{Lu}] .*.*\d(?!a)".split(),
]


def kind(name: str, **settings: Any) -> Json:
    return {"type": name, **settings}


def numbered(tokens: list[str]) -> dict[str, int]:
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def bpe(words: list[str], extra: list[str], prefix: str = "", suffix: str = "", **options: Any) -> Json:
    """Returns a model with merges that lead to each of the words, in a random order."""
    dice = random.Random(1)
    tokens, merges = SPECIAL + extra, []
    for word in words * 2:
        parts = [word[0], *(prefix + letter for letter in word[1:])]
        parts[-1] += suffix
        tokens += parts
        while len(parts) > 1:
            at = dice.randrange(len(parts) - 1)
            merges.append(parts[at : at + 2])
            parts[at : at + 2] = [parts[at] + parts[at + 1].removeprefix(prefix)]
            tokens.append(parts[at])
    dice.shuffle(merges)
    affixes = {"continuing_subword_prefix": prefix or None, "end_of_word_suffix": suffix or None}
    return kind("BPE", vocab=numbered(tokens), merges=merges, **affixes, **options)


def fragments(words: list[str]) -> list[str]:
    return sorted({word[at : at + size] for word in words for at in range(len(word)) for size in (1, 2, 3, 5)})


def unigram(tokens: list[str], **options: Any) -> Json:
    dice = random.Random(2)
    return kind("Unigram", vocab=[[token, -dice.uniform(2, 12)] for token in SPECIAL + tokens], **options)


def word_piece(prefix: str, limit: int) -> Json:
    tokens = SPECIAL + [start + part for part in fragments(WORDS) for start in ("", prefix)] + list(".,?!'")
    settings = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": limit}
    return kind("WordPiece", vocab=numbered(tokens), unk_token="<unk>", **settings)


def chars_map(replacements: dict[str, str]) -> str:
    """Returns a Precompiled table, in which each node has a block of 256 units for its children."""
    units, texts, blocks = [256 << 10] + [0] * 511, b"", {b"": 256}
    for old, new in replacements.items():
        key = old.encode()
        for size in range(1, len(key) + 1):
            at = blocks[key[: size - 1]] ^ key[size - 1]
            if key[:size] not in blocks:
                blocks[key[:size]] = len(units)
                units[at] = (at ^ len(units)) << 10 | key[size - 1]
                units += [0] * 256
        units[at] |= 1 << 8
        units[blocks[key]] = 1 << 31 | len(texts)
        texts += new.encode() + b"\0"
    return base64.b64encode(struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + texts).decode()


def replace(old: str, new: str, how: str = "String") -> Json:
    return kind("Replace", pattern={how: old}, content=new)


def split(pattern: str, behavior: str = "Isolated", invert: bool = False, how: str = "Regex") -> Json:
    return kind("Split", pattern={how: pattern}, behavior=behavior, invert=invert)


def byte_level(prefix: bool = False, trim: bool = True, regex: bool = True) -> Json:
    return kind("ByteLevel", add_prefix_space=prefix, trim_offsets=trim, use_regex=regex)


def metaspace(scheme: str, splits: bool = True) -> Json:
    return kind("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def flags(count: int) -> Iterator[tuple[bool, ...]]:
    return product([False, True], repeat=count)


def normalizers() -> Iterator[Json]:
    yield from map(kind, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"])
    yield from (kind("Strip", strip_left=left, strip_right=right) for left, right in flags(2))
    for (clean, chinese, lower), accents in product(flags(3), [None, False, True]):
        yield kind(
            "BertNormalizer", clean_text=clean, handle_chinese_chars=chinese, strip_accents=accents, lowercase=lower
        )
    yield from [replace(" ", "▁"), replace("aa", ""), replace(r"\s+", " _", "Regex"), replace(r"(?<=a)", "-", "Regex")]
    table = {
        "\t": " ",
        "\r": " ",
        "\x01": "",
        "\u200b": "",
        "ﬁ": "fi",
        "e\u0301": "é",
        "A": "a",
        "A\u0301": "b",
        "\u0301": "''",
    }
    precompiled = kind("Precompiled", precompiled_charsmap=chars_map(table))
    yield precompiled
    yield kind("Sequence", normalizers=[kind("NFKD"), precompiled, kind("Prepend", prepend="▁x"), kind("NFC")])


def splitters() -> Iterator[Json]:
    yield from map(kind, ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts", "Punctuation"])
    yield from [kind("CharDelimiterSplit", delimiter="a"), kind("FixedLength", length=3), kind("FixedLength")]
    yield from (kind("Digits", individual_digits=each) for each in (False, True))
    yield from (byte_level(prefix, True, regex) for prefix, regex in flags(2))
    for scheme, splits in product(["always", "first", "never"], [False, True]):
        yield metaspace(scheme, splits)
    yield kind("Metaspace", replacement="_", add_prefix_space=True)
    for first in (kind("WhitespaceSplit"), byte_level(True)):
        yield kind("Sequence", pretokenizers=[first, metaspace("first")])
    for behavior, invert in product(BEHAVIORS, [False, True]):
        yield from [split(" ", behavior, invert, "String"), split(r"[aeo]|\s*", behavior, invert)]
    yield from (kind("Punctuation", behavior=behavior) for behavior in BEHAVIORS)
    yield from (split(pattern, "MergedWithNext") for pattern in PATTERNS)


def models() -> Iterator[Json]:
    for fuse, fallback, whole in flags(3):
        options: Json = {"fuse_unk": fuse, "byte_fallback": fallback, "ignore_merges": whole}
        yield bpe([*WORDS, " the", "e t", "  "], BYTES[:0xE6], unk_token="<unk>", **options)
    yield from [bpe(WORDS, []), bpe(WORDS, [], unk_token="absent"), bpe(WORDS, [], "##", unk_token="<unk>")]
    yield from [bpe(WORDS, [], "", "</w>", unk_token="<unk>"), bpe(WORDS, [], "@", "$", ignore_merges=True)]
    lines = bpe(WORDS, [])
    yield {"vocab": lines["vocab"], "merges": ["#version: 0.2", *(" ".join(pair) for pair in lines["merges"])]}
    for fallback in (False, True):
        yield unigram(fragments(WORDS) + BYTES[:0xE6] + ["the"], unk_id=0, byte_fallback=fallback)
    yield from [unigram(fragments(WORDS)), word_piece("##", 100), word_piece("", 4)]
    yield kind("WordLevel", vocab=numbered(SPECIAL + WORDS), unk_token="<unk>")


def template(single: str, pair: str) -> Json:
    """Returns the processor for templates such as "<s>:0 A:0"."""

    def items(text: str) -> list[Json]:
        parts = (item.split(":") for item in text.split())
        return [{"Sequence" if n in "AB" else "SpecialToken": {"id": n, "type_id": int(t)}} for n, t in parts]

    special = {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}, "2": {"id": "2", "ids": [2, 0], "tokens": ["", ""]}}
    return kind("TemplateProcessing", single=items(single), pair=items(pair), special_tokens=special)


def processors() -> Iterator[Json]:
    ends = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
    yield kind("BertProcessing", **ends)
    for trim, prefix in flags(2):
        yield from [
            kind("RobertaProcessing", trim_offsets=trim, add_prefix_space=prefix, **ends),
            byte_level(prefix, trim),
        ]
    usual = template("<s>:0 A:0 2:0", "<s>:0 A:0 2:0 B:1 2:1")
    yield from [usual, template("A:3 <s>:2", "B:0 <s>:5 A:1"), template("A:0", "A:0 B:0")]
    yield from (kind("Sequence", processors=steps) for steps in ([byte_level(), usual], [usual, byte_level(True)]))


def decoders() -> Iterator[Json]:
    steps = [byte_level(), kind("ByteFallback"), kind("Fuse"), replace("▁", " "), replace("aba", "é"), replace("", "-")]
    steps += [
        replace(r"a+|\s$", "_", "Regex"),
        metaspace("always"),
        metaspace("never"),
        kind("BPEDecoder", suffix="</w>"),
    ]
    steps += [kind("Strip", content="a", start=2, stop=0)]
    for cleanup in (False, True):
        steps += [kind("WordPiece", prefix="##", cleanup=cleanup)]
        steps += [kind("CTC", pad_token="<unk>", word_delimiter_token="|", cleanup=cleanup)]
    yield from steps
    yield from (kind("Sequence", decoders=[first, second]) for first in steps[:3] for second in steps)
    # The reference fails where it would strip all of a text from the end.
    guard = replace(r"\A", "!", "Regex")
    for between in ([], [kind("Fuse")]):
        yield kind("Sequence", decoders=[guard, *between, kind("Strip", content="a", start=0, stop=2)])


def added(content: str, special: bool = True, **options: bool) -> Json:
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    return {"id": 0, "content": content, "special": special, **plain, **options}


def tokenizers() -> Iterator[tuple[str, Json]]:
    """Yields each file, with the name of the part that it is made to try."""
    # The first shows every byte and its origin, and the second the ends of every word too.
    by_byte, by_word = bpe([], BYTES, byte_fallback=True), unigram(BYTES, unk_id=0, byte_fallback=True)
    spaced = [start + word for word in WORDS for start in ("", "Ġ", "ĠĠ") if word.isascii()] + ["aĠ"]
    bytewise = {"model": bpe(spaced, sorted(pre_tokenizers.ByteLevel.alphabet())), "pre_tokenizer": byte_level(True)}
    pieces = (
        "a aa ab ba ##a ## a</w> </w>b ▁ ▁a▁ | . ? ' n't 's Ã © Ġ æ Ĺ ¥ ð Ł í ł é日 <0xC3> <0xA9> <0x0a> <0x+9>".split()
    )
    letters = kind("WordLevel", vocab=numbered([*SPECIAL, *pieces, "do not", "' a", " "]), unk_token="<unk>")
    specials = [added("<s>"), added("</s>", lstrip=True), added("<new>", False)]

    for normalizer in normalizers():
        yield "normalizer", {"model": by_byte, "normalizer": normalizer}
        yield "normalizer", {"model": by_byte, "normalizer": normalizer, "pre_tokenizer": metaspace("first")}
    for splitter in splitters():
        yield "pre_tokenizer", {"model": by_word, "pre_tokenizer": splitter, "added_tokens": specials}
    for model, words in product(models(), [None, kind("Whitespace")]):
        yield "model", {"model": model, "pre_tokenizer": words}
    for processor in processors():
        yield "post_processor", {**bytewise, "post_processor": processor, "added_tokens": specials}
    for decoder in decoders():
        yield "decoder", {"model": letters, "decoder": decoder, "added_tokens": specials}
    for word, left, right, normalized, special in flags(5):
        options = {"single_word": word, "lstrip": left, "rstrip": right, "normalized": normalized}
        tokens = [added(content, special, **options) for content in ("<s>", "the", "Them", "É", "a a", "", "the")]
        parts = {"normalizer": kind("Lowercase"), "post_processor": byte_level(), "decoder": byte_level()}
        yield "added_tokens", {**bytewise, **parts, "added_tokens": [*tokens, added("hello"), added("\n\n", False)]}
