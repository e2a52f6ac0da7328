"""Where each experiment's data comes from: `--data`, the package, or OpenML."""

from http.client import HTTPException
from pathlib import Path

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.io.tables import read_columns

_FOLDER = Path(__file__).with_name("data")
_FILES = {
    "adult": "adult.csv.gz",
    "credit": "german_credit.csv",
    "kin8nm": "kin8nm.csv.gz",
    "ihdp": "ihdp_covariates.csv",
}
_OPENML_IDS = {"kin8nm": 189}
_WHERE = {
    "kin8nm": "save it from https://www.openml.org/d/189 as a table whose last column is y",
    "ihdp": "it is the table of 747 children and 25 covariates of Hill (2011), as in the last 25 "
    "columns of datasets/IHDP/csv at https://github.com/AMLab-Amsterdam/CEVAE; add a header",
    "webshop": "it is the folder of human demonstrations linked from "
    "https://github.com/princeton-nlp/WebShop",
}


def missing_data(experiment: str, cause: str = "is not shipped") -> InputError:
    return InputError(
        f"the {experiment} data {cause}; {_WHERE[experiment]}, and give its path with --data"
    )


def table_for(experiment: str, data: Path | None) -> pd.DataFrame:
    """`data` is the table, or a folder that holds it under its usual name."""
    path = data or _FOLDER
    path = path / _FILES[experiment] if path.is_dir() else path
    if data or path.exists():
        return read_columns(path)
    if experiment not in _OPENML_IDS:
        raise missing_data(experiment)
    from sklearn import datasets

    try:
        found = datasets.fetch_openml(data_id=_OPENML_IDS[experiment], as_frame=True, n_retries=1)
    except (OSError, ValueError, HTTPException) as error:
        raise missing_data(experiment, f"could not be fetched from OpenML ({error})") from None
    return pd.concat([found.data, found.target], axis=1)
