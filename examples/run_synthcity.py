"""synthcity for the `command` adapter. Run it with a Python that has synthcity and pyarrow.

fit_command: [PYTHON, run_synthcity.py, fit, "{train}", "{schema}", "{model}", "{seed}", tvae]
sample_command: [PYTHON, run_synthcity.py, sample, "{model}", "{out}", "{rows}", "{seed}"]

A last argument of `fit` may give the plug-in's parameters as JSON, such as '{"n_iter": 100}'.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from synthcity.plugins import Plugins
from synthcity.utils.serialization import load, save

EPOCH, DAY = pd.Timestamp(0, tz="UTC"), pd.Timedelta(days=1)


def fit(train, schema, model, seed, name, params="{}"):
    """Most plug-ins take neither gaps nor dates, so they get codes, days and flags of gaps."""
    data, columns = pd.read_parquet(train), json.loads(Path(schema).read_text())["columns"]
    plain = pd.DataFrame(index=data.index)
    for j, column in enumerate(columns):
        x = data[column["name"]]
        if column["levels"]:
            plain[f"v{j}"], column["levels"] = pd.factorize(x.astype(object), use_na_sentinel=False)
            continue
        x = (pd.to_datetime(x, utc=True) - EPOCH) / DAY if column["kind"] == "date" else x
        plain[f"v{j}"] = x.astype(float).fillna(x.median() if x.notna().any() else 0)
        plain[f"gap{j}"] = x.isna().astype(int)
    constants = plain.iloc[0][plain.nunique() == 1].to_dict()
    fitted = None
    if len(constants) < plain.shape[1]:
        # A strict plug-in drops repeated rows, and so may give fewer than were asked for.
        options = {"random_state": int(seed), "strict": False, **json.loads(params)}
        fitted = save(Plugins().get(name, **options).fit(plain.drop(columns=[*constants])))
    pd.to_pickle((fitted, constants, columns), Path(model, "fitted.pickle"))


def sample(model, out, rows, seed):
    fitted, constants, columns = pd.read_pickle(Path(model, "fitted.pickle"))
    plain = pd.DataFrame(index=range(int(rows)))
    if fitted:
        plain = load(fitted).generate(int(rows), random_state=int(seed)).dataframe()
    plain, table = plain.assign(**constants).astype(float).reset_index(drop=True), {}
    for j, column in enumerate(columns):
        x = plain[f"v{j}"]
        if len(column["levels"]):
            codes = x.round().clip(0, len(column["levels"]) - 1).astype(int)
            x = pd.Series(np.asarray(column["levels"])[codes])
        else:
            x = x.clip(column["min"], column["max"]).mask(plain[f"gap{j}"] > 0.5)
            x = x.round() if column["kind"] == "integer" else x
            x = EPOCH + x * DAY if column["kind"] == "date" else x
        table[column["name"]] = x
    pd.DataFrame(table).to_parquet(out)


if __name__ == "__main__":
    {"fit": fit, "sample": sample}[sys.argv[1]](*sys.argv[2:])
