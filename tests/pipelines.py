"""The pipeline that most users put in front of an estimator."""

import warnings

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def fit_pipeline(final_step, inputs, target):
    """Impute, scale and one-hot encode, then the given estimator."""
    numeric = list(inputs.select_dtypes("number"))
    nominal = [name for name in inputs if name not in numeric]
    scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encode = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    )
    prepare = ColumnTransformer([("interval", scale, numeric), ("nominal", encode, nominal)])
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(prepare, final_step).fit(inputs, target)
