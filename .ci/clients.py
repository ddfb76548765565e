"""Drives a real kncli serve with other people's clients, and holds their answers to those of kncli's other commands.

The arguments are kncli, and the folder that internal/testing/texttest/write has filled. grpcurl and promtool must be on
the PATH.
"""

import json
import os
import signal
import subprocess
import sys
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import openai
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

KNCLI, MODELS = sys.argv[1], Path(sys.argv[2])
COLOURS = Path(__file__).parent.parent / "examples/embed/colours.onnx"
KEY = "a-key-for-this-test"

Arrays = dict[str, np.ndarray[Any, Any]]


def headers() -> dict[str, str]:
    return {"authorization": f"Bearer {KEY}"}  # new each time, since tritonclient writes into it


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def every_type() -> Arrays:
    arrays: Arrays = {"bool": np.array([True, False]), "object": np.array(['é"'.encode(), b""], dtype=object)}
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        arrays[name] = np.array([np.iinfo(name).min, np.iinfo(name).max], dtype=name)
    return arrays | {name: np.array([0.1, -65504], dtype=name) for name in ["float16", "float32", "float64"]}


def write_model(name: str, operator: str, arrays: Arrays) -> None:
    """Write a model that applies an operator to each of some vectors."""

    def ports(suffix: str) -> list[onnx.ValueInfoProto]:
        element = onnx.helper.np_dtype_to_tensor_dtype
        return [onnx.helper.make_tensor_value_info(n + suffix, element(a.dtype), ["n"]) for n, a in arrays.items()]

    nodes = [onnx.helper.make_node(operator, [n], [n + "_out"]) for n in arrays]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, name, ports(""), ports("_out"))), MODELS / "new")
    (MODELS / name).mkdir(exist_ok=True)
    (MODELS / "new").replace(MODELS / name / "model.onnx")


class Server:
    def __init__(self, *arguments: str | Path) -> None:
        command = [KNCLI, "serve", "--listen", "127.0.0.1:0", *arguments]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"KN_API_KEY": KEY})
        self.address: str = self.await_record("listening")["address"]
        self.await_record("ready")

    def await_record(self, message: str) -> Any:
        assert self.process.stderr
        for line in self.process.stderr:
            assert line.startswith(b"{"), line
            if (record := json.loads(line))["msg"].startswith(message):
                return record
        raise AssertionError(f"the server ended before it logged {message!r}")

    def close(self) -> None:
        with self.process:
            self.process.kill()

    def infer(self, protocol: Any, model: str, arrays: Arrays, binary: bool = True, **options: Any) -> Any:
        inputs = [protocol.InferInput(n, list(a.shape), np_to_triton_dtype(a.dtype)) for n, a in arrays.items()]
        for given, array in zip(inputs, arrays.values(), strict=True):
            given.set_data_from_numpy(array, **({} if binary else {"binary_data": False}))
        with protocol.InferenceServerClient(self.address) as client:
            return client.infer(model, inputs, headers=headers(), **options)

    def openai(self, key: str = KEY) -> Any:
        return openai.OpenAI(base_url=f"http://{self.address}/v1", api_key=key, max_retries=0)


class Clients(unittest.TestCase):
    server: Server

    @classmethod
    def setUpClass(cls) -> None:
        write_model("echo", "Identity", every_type())
        cls.server = Server(COLOURS, *(MODELS / name for name in ["echo", "embedder", "reranker", "generator"]))
        cls.addClassCleanup(cls.server.close)

    def test_triton_health_and_metadata(self) -> None:
        for protocol, options in [(tritonclient.http, {}), (tritonclient.grpc, {"as_json": True})]:
            with self.subTest(protocol.__name__), protocol.InferenceServerClient(self.server.address) as client:
                self.assertTrue(client.is_server_live() and client.is_server_ready() and client.is_model_ready("echo"))
                self.assertFalse(client.is_model_ready("absent"))
                self.assertEqual(client.get_server_metadata(headers=headers(), **options)["name"], "kn")
                (port,) = client.get_model_metadata("colours", "1", headers=headers(), **options)["inputs"]
                self.assertEqual([port["name"], port["datatype"], *map(int, port["shape"])], ["x", "FP32", -1, 4])
                with self.assertRaisesRegex(InferenceServerException, "API key"):
                    client.get_server_metadata()

    def test_triton_answers_equal_those_of_run(self) -> None:
        x = np.random.default_rng(1).random((5, 4), dtype=np.float32)
        np.save(MODELS / "x.npy", x)
        output_of(KNCLI, "run", COLOURS, MODELS / "x.npy", "-o", MODELS / "y.npz")
        with np.load(MODELS / "y.npz") as results:
            ((name, expected),) = results.items()
        http, grpc = tritonclient.http, tritonclient.grpc
        ways: list[tuple[Any, dict[str, Any]]] = [(http, {}), (http, {"binary": False}), (grpc, {})]
        for packing in ["gzip", "deflate"]:
            ways += [(http, {"request_compression_algorithm": packing}), (grpc, {"compression_algorithm": packing})]
        for protocol, options in ways:
            with self.subTest(protocol.__name__, **options):
                answer = self.server.infer(protocol, "colours", {"x": x}, **options)
                np.testing.assert_array_equal(answer.as_numpy(name), expected, strict=True)
                with self.assertRaisesRegex(InferenceServerException, 'input "x"'):
                    self.server.infer(protocol, "colours", {"x": x[:, :3]}, **options)

    def test_triton_sends_and_gets_every_type(self) -> None:
        arrays = every_type()
        as_text = [tritonclient.http.InferRequestedOutput(n + "_out", binary_data=False) for n in arrays]
        for protocol in [tritonclient.http, tritonclient.grpc]:
            answer = self.server.infer(protocol, "echo", arrays)
            for name, array in arrays.items():
                np.testing.assert_array_equal(answer.as_numpy(name + "_out"), array, strict=True)
        answer = self.server.infer(tritonclient.http, "echo", arrays, binary=False, outputs=as_text)
        for name, array in (arrays | {"object": np.array(['é"', ""], dtype=object)}).items():
            np.testing.assert_array_equal(answer.as_numpy(name + "_out"), array, strict=True)

    def test_grpcurl(self) -> None:
        grpcurl = ["grpcurl", "-plaintext", "-H", f"authorization: Bearer {KEY}"]
        self.assertIn("inference.GRPCInferenceService", output_of(*grpcurl, self.server.address, "list"))
        health = output_of(*grpcurl, self.server.address, "grpc.health.v1.Health/Check")
        self.assertEqual(json.loads(health), {"status": "SERVING"})
        x = [0.9, 0.2, 0.1, 1]
        given = {"name": "x", "datatype": "FP32", "shape": [1, 4], "contents": {"fp32_contents": x}}
        message = json.dumps({"model_name": "colours", "inputs": [given]})
        answer = output_of(*grpcurl, "-d", message, self.server.address, "inference.GRPCInferenceService/ModelInfer")
        expected = self.server.infer(tritonclient.grpc, "colours", {"x": np.array([x], dtype=np.float32)})
        self.assertEqual(json.loads(answer)["rawOutputContents"], expected.get_response(True)["raw_output_contents"])

    def test_openai_embeddings_equal_those_of_embed(self) -> None:
        texts = ["a cat", "two dogs and 3 birds"]
        lines = output_of(KNCLI, "embed", MODELS / "embedder", *texts).splitlines()
        with self.server.openai() as client:
            self.assertEqual([m.id for m in client.models.list()][:3], ["colours", "echo", "embedder"])
            for options in [{}, {"encoding_format": "float"}]:  # the client's default is base64
                answer = client.embeddings.create(model="embedder", input=texts, **options)
                vectors = [item.embedding for item in answer.data]
                np.testing.assert_allclose(vectors, [json.loads(line)["embedding"] for line in lines], atol=1e-6)
                self.assertEqual(answer.usage.total_tokens, 24)

    def generated(self, *flags: str) -> Any:
        command = ["generate", str(MODELS / "generator"), "hello", "--max-tokens", "20", "--json", *flags]
        return json.loads(output_of(KNCLI, *command))

    def test_openai_chats_equal_those_of_generate(self) -> None:
        request = {"model": "generator", "messages": [{"role": "user", "content": "hello"}], "max_tokens": 20}
        with self.server.openai() as client:

            def streamed(_: int) -> tuple[str, str, int]:
                options = {"temperature": 0, "stream_options": {"include_usage": True}}
                with client.chat.completions.stream(**request, **options) as stream:
                    text = "".join(event.delta for event in stream if event.type == "content.delta")
                    whole = stream.current_completion_snapshot
                return text, whole.choices[0].finish_reason, whole.usage.completion_tokens

            expected = self.generated("--temperature", "0")
            with ThreadPoolExecutor(8) as pool:
                self.assertEqual(set(pool.map(streamed, range(8))), {(expected["text"], "length", 20)})
            expected = self.generated("--temperature", "0.8", "--seed", "3", "--logprobs")
            answer = client.chat.completions.create(**request, temperature=0.8, seed=3, logprobs=True)
            self.assertEqual(answer.choices[0].message.content, expected["text"])
            self.assertEqual(answer.usage.prompt_tokens, expected["prompt_tokens"])
            logprobs = [token.logprob for token in answer.choices[0].logprobs.content]
            np.testing.assert_allclose(logprobs, expected["logprobs"], atol=1e-5)

    def test_openai_completions_equal_those_of_generate(self) -> None:
        expected = self.generated("--raw", "--temperature", "0")["text"]
        request = {"model": "generator", "prompt": "hello", "max_tokens": 20, "temperature": 0}
        with self.server.openai() as client:
            self.assertEqual(client.completions.create(**request).choices[0].text, expected)
            chunks = client.completions.create(**request, stream=True)
            self.assertEqual("".join(chunk.choices[0].text for chunk in chunks), expected)

    def test_openai_errors(self) -> None:
        with self.server.openai("wrong") as stranger, self.assertRaises(openai.AuthenticationError):
            stranger.models.list()
        with self.server.openai() as client:
            with self.assertRaises(openai.NotFoundError):
                client.models.retrieve("absent")
            with self.assertRaises(openai.BadRequestError) as caught:
                tools = [{"type": "function", "function": {"name": "f"}}]
                client.chat.completions.create(model="generator", messages=[], tools=tools)
        self.assertEqual((caught.exception.param, caught.exception.code), ("tools", "unsupported_parameter"))

    def test_promtool_accepts_the_metrics(self) -> None:
        body = {"model": "reranker", "query": "q", "documents": ["a"]}
        with self.server.openai() as client:
            ranked = client.post("/rerank", body=body, cast_to=object)
        self.assertEqual(ranked["usage"]["total_tokens"], 5)
        request = urllib.request.Request(f"http://{self.server.address}/metrics", headers=headers())
        with urllib.request.urlopen(request) as response:
            page = response.read().decode()
        self.assertIn('kn_tokens_total{kind="input",model="reranker"} 5\n', page)
        output_of("promtool", "check", "metrics", stdin=page)

    def test_signals(self) -> None:
        x = {"x": np.array([2], dtype=np.float32)}
        write_model("changing", "Identity", x)
        server = Server(MODELS / "changing", MODELS / "generator")
        self.addCleanup(server.close)

        def after_hangup(record: str) -> Any:
            server.process.send_signal(signal.SIGHUP)
            server.await_record(record)
            return server.infer(tritonclient.grpc, "changing", x).as_numpy("x_out").item()

        write_model("changing", "Neg", x)
        self.assertEqual(after_hangup("ready"), -2)
        write_model("changing", "NoSuchOperator", x)
        self.assertEqual(after_hangup("kept the old model"), -2)

        with server.openai() as client:
            chunks = client.completions.create(model="generator", prompt="a", max_tokens=200, n=16, stream=True)
            server.process.terminate()
            self.assertEqual(sum(len(chunk.choices[0].text) for chunk in chunks), 16 * 200)
        self.assertEqual(server.process.wait(), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
