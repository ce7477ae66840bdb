#!/usr/bin/env bash
# Writes a hub, its follower, exports and pickles, with what the release printed of them, into a new
# directory. Usage: make-fleet.sh DIRECTORY. It needs that release's `fitstore` and Python package.
# Never run it over an old fixture: those stand for what users have already stored.
set -euo pipefail
sample=$(cd "$(dirname "$0")/../../examples/churn" && pwd)
mkdir "$1" && cd "$1"
dated() { awk -F, 'NR == 1 { print $0 ",signed"; next } { printf "%s,2026-%02d-%02d\n", $0, NR % 12 + 1, NR % 28 + 1 }'; }
head -301 "$sample/train.csv" | dated > train.csv
(head -1 "$sample/train.csv" && tail -40 "$sample/train.csv") | dated > rows.csv
cat > plan.toml <<'SPEC'
target = { column = "plan", type = "multiclass" }
folds = { count = 3, group = "city" }
steps = [
  { kind = "target", columns = ["city", "customer"], smoothing = 3 },
  { kind = "impute", columns = ["age"], strategy = "median" },
  { kind = "standard", columns = ["age"] },
]
SPEC
cat > tenure.toml <<'SPEC'
target = { column = "months", type = "continuous" }
steps = [
  { kind = "target", columns = ["city"], scheme = "expanding", order = { column = "signed" } },
  { kind = "target", columns = ["plan"] },
  { kind = "impute", columns = ["age", "spend"] },
  { kind = "lasso", columns = ["age", "spend", "plan"], alpha = 0.01 },
]
SPEC

servers=()
trap 'kill "${servers[@]}" 2> /dev/null || true' EXIT
serve() {
    local store=$1
    shift
    fitstore serve --store "$store" --listen 127.0.0.1:0 "$@" 2> "$store.log" &
    servers+=($!)
    until grep -qs '^listening on' "$store.log"; do kill -0 $!; sleep 0.05; done
}
stop() { kill "${servers[-1]}" && wait "${servers[-1]}" && unset 'servers[-1]'; }

export FITSTORE_STORE=hub
serve hub
hub=$(sed -n 's/^listening on //p' hub.log)
fitstore fit plan train.csv --spec plan.toml --alias prod
fitstore fit tenure train.csv --spec tenure.toml --alias prod --label team=growth
for pipeline in plan tenure; do
    fitstore observe $pipeline@1 rows.csv --split test
    fitstore resmooth $pipeline@1 --with test --method pool
    fitstore alias set $pipeline prod 2
done
fitstore alias rollback plan prod
fitstore resmooth tenure@1 --smoothing 9
fitstore delete tenure@3
fitstore transform plan@prod rows.csv --request-id on-hub -o served.csv
for request in first second; do
    serve follower --follow "$hub"
    fitstore transform plan@prod rows.csv --store follower --request-id $request --entity customer -o served.csv
    fitstore transform tenure@prod rows.csv --store follower --request-id $request-tenure -o served.csv
    stop
done
stop
# The hub lacks this one, and the follower must still forward it.
fitstore transform tenure@1 rows.csv --store follower --request-id unsent -o served.csv

for store in hub follower; do
    cp -a $store copy
    fitstore audit --store copy --json > $store-audit.jsonl
    rm -r copy
done
cp -a hub copy
export FITSTORE_STORE=copy
for reference in plan@1 plan@2 tenure@1 tenure@2; do
    fitstore show $reference --json > $reference.json
    fitstore export $reference -o $reference.fit
    fitstore drift $reference --split test --json > $reference-drift.json
done
fitstore drift plan@1 --split traffic --json > traffic.json
for reference in plan@1 plan@2 tenure@1 tenure@2; do
    fitstore transform $reference rows.csv -o $reference.csv
done

python - <<'PYTHON'
import pickle
import tomllib
from pathlib import Path

import fitstore
import pandas as pd
from fitstore.sklearn import FitstoreTransformer

train = pd.read_csv("train.csv")
transformer = FitstoreTransformer("plan", tomllib.loads(Path("plan.toml").read_text()))
transformer.fit(train.drop(columns="plan"), train["plan"])
features = transformer.transform(pd.read_csv("rows.csv").drop(columns="plan"))
pd.DataFrame(features, columns=transformer.get_feature_names_out()).to_csv("transformer.csv", index=False)
Path("transformer.pickle").write_bytes(pickle.dumps(transformer))
transformer.set_params(client=fitstore.connect("127.0.0.1:50051"))
Path("transformer-with-client.pickle").write_bytes(pickle.dumps(transformer))
PYTHON

rm -f hub/run/* follower/run/*
tar --sparse --owner=0 --group=0 --numeric-owner -czf stores.tar.gz hub follower
rm -r hub follower copy ./*.log ./*.toml train.csv served.csv
