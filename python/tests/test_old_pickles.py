"""The transformers that the first release pickled still load, transform and publish."""

import pickle

import pandas as pd
import polars as pl
import pytest
from support import ROOT, bits, serve

import fitstore

FIXTURES = ROOT / "tests/formats/1/fleet"


@pytest.mark.parametrize("file", ["transformer.pickle", "transformer-with-client.pickle"])
def test_a_pickled_transformer_gives_its_features_and_publishes_in_a_new_store(file, tmp_path):
    rows = pd.read_csv(FIXTURES / "rows.csv")
    expected = pl.read_csv(FIXTURES / "transformer.csv")
    transformer = pickle.loads((FIXTURES / file).read_bytes())
    assert repr(transformer.client) == ("fitstore.connect('127.0.0.1:50051')" if "with-client" in file else "None")

    with serve(tmp_path) as address, fitstore.connect(address) as client:
        transformer.set_params(client=client)
        assert list(transformer.get_feature_names_out()) == expected.columns
        assert bits(transformer.transform(rows)) == bits(expected)

        version = transformer.publish("prod")
        assert (version.version, version.digest, list(version.aliases)) == (1, transformer.digest_, ["prod"])
        assert bits(client.transform(f"{version.pipeline}@prod", rows).features) == bits(expected)
