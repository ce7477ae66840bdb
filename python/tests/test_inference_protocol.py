"""The Open Inference Protocol, through Triton's own client and stubs."""

import grpc
import numpy as np
import pandas as pd
import pytest
import tritonclient.grpc as triton
from customers import ROWS, fit_customers, tensors, triton_inputs
from support import bits, mean_of_y, step
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

import fitstore


@pytest.fixture(scope="module")
def expected(address):
    with fitstore.connect(address) as client:
        return fit_customers(client, "model")


@pytest.fixture
def server(address, expected):
    with triton.InferenceServerClient(address) as server:
        yield server


def test_the_server_and_its_models_describe_themselves(server, expected):
    assert server.is_server_live()
    assert server.is_server_ready()
    assert server.get_server_metadata().name == "fitstore"
    assert [server.is_model_ready("model", version) for version in ("", "1", "default", "2")] == [1, 1, 1, 0]
    assert not server.is_model_ready("absent")

    model = server.get_model_metadata("model")
    assert (model.name, list(model.versions)) == ("model", ["1"])
    kinds = dict.fromkeys(["age", "months", "spend"], "FP64") | dict.fromkeys(["customer", "plan", "city"], "BYTES")
    assert {tensor.name: tensor.datatype for tensor in model.inputs} == kinds
    assert [tensor.name for tensor in model.outputs] == ["features", *expected.names]
    assert list(model.outputs[0].shape) == [-1, len(expected.names)]


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
@pytest.mark.parametrize("version", ["", "1", "default", "latest"])
def test_features_match_the_native_api(server, expected, shape, version):
    inputs = triton_inputs({name: array.reshape(shape) for name, array in tensors().items()})
    result = server.infer("model", inputs, model_version=version)
    assert bits(result.as_numpy("features")) == bits(expected.features)
    reply = result.get_response()
    assert (reply.model_name, reply.model_version) == ("model", "1")
    assert reply.parameters["digest"].string_param == expected.receipt.digest
    assert reply.parameters["unseen:city"].int64_param == 1


def test_single_features_can_be_asked_for(server, expected):
    names = ["city_is=서울", "age"]
    result = server.infer("model", triton_inputs(), outputs=list(map(triton.InferRequestedOutput, names)))
    assert [result.as_numpy(name).tolist() for name in names] == [expected.features[name] for name in names]
    assert result.as_numpy("features") is None


def test_no_rows_give_no_features(server, expected):
    inputs = triton_inputs({name: array[:0] for name, array in tensors().items()})
    assert server.infer("model", inputs).as_numpy("features").shape == (0, len(expected.names))


@pytest.mark.parametrize("kind", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_every_numeric_datatype_is_read(client, server, kind):
    client.fit("quarter", {"x": [0, 4]}, {"steps": [step("minmax", "x")]})
    result = server.infer("quarter", triton_inputs({"x": np.array([1, 0, 1], kind)}), model_version="1")
    assert result.as_numpy("features").tolist() == [[0.25], [0], [0.25]]


def test_typed_contents_are_answered_in_kind(address, expected):
    request = service_pb2.ModelInferRequest(model_name="model")
    fields = {"f": ("FP64", "fp64_contents"), "i": ("INT64", "int64_contents"), "O": ("BYTES", "bytes_contents")}
    for name, array in tensors().items():
        datatype, field = fields[array.dtype.kind]
        values = [text.encode() for text in array] if datatype == "BYTES" else array
        request.inputs.add(name=name, datatype=datatype, shape=[3], contents={field: values})
    with grpc.insecure_channel(address) as channel:
        reply = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    (output,) = reply.outputs
    assert not reply.raw_output_contents
    assert bits(np.reshape(output.contents.fp64_contents, output.shape)) == bits(expected.features)


def test_requests_reach_the_journal_and_the_statistics(client, server, name):
    digest = fit_customers(client, name).receipt.digest
    parameters = {"entity_column": "customer", "expected_digest": digest}
    assert server.infer(name, triton_inputs(), request_id=name, parameters=parameters).get_response().id == name
    (record,) = client.audit(request_id=name, entity=2**53 + 1)
    assert (record.version, record.rows, list(record.entity_rows)) == (1, 3, [1])
    assert client.verify(name, ROWS).matches
    assert client.drift(name, "traffic").rows == 6
    server.infer(name, triton_inputs(), request_id=f"{name}-backtest", parameters={"no_traffic": True})
    assert [record.rows for record in client.audit(request_id=f"{name}-backtest")] == [3]
    assert client.drift(name, "traffic").rows == 6


@pytest.mark.parametrize(
    ("changes", "options", "code", "problem"),
    [
        ({}, {"model_version": "9"}, "NOT_FOUND", "no such version"),
        ({}, {"parameters": {"expected_digest": "b3:00000000"}}, "FAILED_PRECONDITION", "b3:00000000"),
        ({}, {"parameters": {"no_traffic": "true"}}, "INVALID_ARGUMENT", "`no_traffic` must be a boolean"),
        ({}, {"outputs": [triton.InferRequestedOutput("height")]}, "INVALID_ARGUMENT", '"height" is not an output'),
        ({"age": np.zeros((3, 2))}, {}, "INVALID_ARGUMENT", 'column "age".*shape'),
        ({"age": np.zeros(2)}, {}, "INVALID_ARGUMENT", '3 rows, and "age" has 2'),
        ({"age": np.array([1, 2, np.inf])}, {}, "INVALID_ARGUMENT", 'column "age", row 3'),
        ({"city": np.array([b"\xff", b"", b""], object)}, {}, "INVALID_ARGUMENT", 'column "city".*UTF-8'),
    ],
)
def test_a_bad_request_is_explained_and_not_journalled(client, server, name, changes, options, code, problem):
    with pytest.raises(InferenceServerException, match=problem) as caught:
        server.infer("model", triton_inputs(tensors() | changes), request_id=name, **options)
    assert caught.value.status() == f"StatusCode.{code}"
    assert list(client.audit(request_id=name)) == []


@pytest.mark.parametrize("null", [np.nan, None, pd.NA, pd.NaT])
def test_a_null_among_bytes_is_missing(client, server, name, null):
    client.fit(name, {"k": ["a", None, "b"], "y": [1, 5, 12]}, mean_of_y("k"))
    result = server.infer(name, triton_inputs({"k": np.array(["a", null], object)}), model_version="1")
    assert result.as_numpy("features").tolist() == [[1], [5]]
    assert "unseen:k" not in result.get_response().parameters


def test_a_category_that_is_spelled_as_a_null_stays_itself(client, server, name):
    client.fit(name, {"k": ["None", None, "b"], "y": [1, 5, 12]}, mean_of_y("k"))
    result = server.infer(name, triton_inputs({"k": np.array(["None", np.nan], object)}), model_version="1")
    assert result.as_numpy("features").tolist() == [[1], [5]]


def test_a_reply_says_how_stale_its_windows_are(server, client, name):
    spec = {"time": {"column": "time", "every": "1d"}, "steps": [step("aggregate", "k", of="amount", over=["1d"])]}
    client.fit(name, {"time": ["2024-01-01", "2024-01-02"], "k": ["a", "a"], "amount": [1, 2]}, spec)
    row = {"time": np.array(["2024-01-05"], dtype=object), "k": np.array(["a"], dtype=object), "amount": np.ones(1)}
    reply = server.infer(name, triton_inputs(row), model_version="1").get_response()
    assert reply.parameters["stale_by"].int64_param == 2
