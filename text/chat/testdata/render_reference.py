"""Renders chats with transformers, for reference_test.go. It reads a JSON list of cases and writes one of results."""

import json
import sys
import warnings
from typing import Any

from transformers import PreTrainedTokenizerFast
from transformers.utils.chat_template_utils import render_jinja_template


def render(case: dict[str, Any]) -> str:
    if case["Folder"]:
        tokenizer = PreTrainedTokenizerFast.from_pretrained(case["Folder"], local_files_only=True)
        return str(tokenizer.apply_chat_template(case["Messages"], tokenize=False, add_generation_prompt=True))
    rendered = render_jinja_template(
        [case["Messages"]], chat_template=case["Source"], add_generation_prompt=True, **case["Tokens"]
    )
    return str(rendered[0][0])  # the prompts come first


def outcome(case: dict[str, Any]) -> dict[str, str]:
    try:
        return {"Text": render(case)}
    except Exception as error:  # noqa: BLE001 (a template can cause any)
        return {"Error": f"{type(error).__name__}: {error}"}


warnings.simplefilter("ignore")
json.dump([outcome(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
