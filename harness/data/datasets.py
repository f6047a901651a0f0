"""The built-in data sets. docs/tasks.md credits them."""

import csv
import importlib.util
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data.downloads import Source, fetch
from harness.data.examples import Examples
from harness.errors import InputError, Unavailable, suggest

_GITHUB = "https://raw.githubusercontent.com"

MOBILE_PRICE = Source(
    name="mobile_price.csv",
    sha256="f9e8cd3154b8684a1be0ff401b1fba7750710af6bd076a399c6ce7ceb979c624",
    urls=(
        f"{_GITHUB}/krishnaik06/Feature-Selection-techniques"
        "/7d2a0c0fe91fbbcefe83d4232cc613e059899b5d/train.csv",
        f"{_GITHUB}/amineHY/Kaggle-Mobile-Price-Classification"
        "/6e118735240b0befe1cf9319b8189524058eee25/input/train.csv",
    ),
)
CHURN = Source(
    name="Churn_Modelling.csv",
    sha256="ee2a5c9d8daf3aed0d91c4d883a84ebb77d271447bebc0f0c80aafb0f288ceab",
    urls=(
        f"{_GITHUB}/selva86/datasets/c943fa8851270387c44d26efb0f9c0aac1559e11/Churn_Modelling.csv",
        f"{_GITHUB}/sharmaroshan/Churn-Modelling-Dataset"
        "/143fb57740dbde8bb764cd6b7287881079ddf6ee/Churn_Modelling.csv",
    ),
)
SHAKESPEARE = Source(
    name="tinyshakespeare.txt",
    sha256="86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
    urls=(
        f"{_GITHUB}/karpathy/char-rnn"
        "/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare/input.txt",
    ),
)
SMS_SPAM = Source(
    name="sms.tsv",
    sha256="7d039a24a6083ed9ef0f806ebad56bbb976e3aeb8de05669173bfdc4996c239d",
    urls=(
        f"{_GITHUB}/justmarkham/pycon-2016-tutorial"
        "/5339710562cc46c4a32a369d63f1e8751a18a54e/data/sms.tsv",
    ),
)


def _fashion_mnist_source(part: str, sha256: str) -> Source:
    file = f"{part}-ubyte.gz"
    return Source(
        name=f"fashion-mnist/{file}",
        sha256=sha256,
        urls=(
            f"https://storage.googleapis.com/tensorflow/tf-keras-datasets/{file}",
            f"{_GITHUB}/zalandoresearch/fashion-mnist"
            f"/b2617bb6d3ffa2e429640350f613e3291e10b141/data/fashion/{file}",
        ),
        # Where Debian's package dataset-fashion-mnist installs it.
        system_copy=Path("/usr/share/datasets/fashion-mnist", file),
    )


_FASHION_MNIST_HASHES = {
    "train-images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "t10k-images-idx3": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "train-labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-labels-idx1": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
FASHION_MNIST = [
    _fashion_mnist_source(part, sha256) for part, sha256 in _FASHION_MNIST_HASHES.items()
]
SOURCES = {
    "mobile_price": [MOBILE_PRICE],
    "churn": [CHURN],
    "fashion_mnist": FASHION_MNIST,
    "shakespeare": [SHAKESPEARE],
    "sms_spam": [SMS_SPAM],
}
GARMENTS = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)


def load_dataset(name: str, *, offline: bool) -> pd.DataFrame | Examples | str:
    """Load a built-in data set: a table whose target the task names, labelled images, or text."""
    if name not in _LOADERS:
        raise InputError(
            f"data.dataset is {name!r}, which is not built in. {suggest(name, _LOADERS)}"
        )
    return _LOADERS[name](offline)


def _table(source: Source, offline: bool) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(fetch(source, offline=offline)))


def _shakespeare(offline: bool) -> str:
    return fetch(SHAKESPEARE, offline=offline).decode()


def _sms_spam(offline: bool) -> pd.DataFrame:
    file = io.BytesIO(fetch(SMS_SPAM, offline=offline))
    names = ["label", "message"]
    return pd.read_csv(file, sep="\t", names=names, quoting=csv.QUOTE_NONE, na_filter=False)


def _fashion_mnist(offline: bool) -> Examples:
    try:
        files = [fetch(source, offline=offline) for source in FASHION_MNIST]
    except Unavailable as missing:
        names = ", ".join(Path(source.name).name for source in FASHION_MNIST)
        raise Unavailable(
            f"{missing} It needs all of {names}. Debian's dataset-fashion-mnist has them too."
        ) from None
    # An IDX file starts with a header: 16 bytes for images, and 8 for labels.
    images = np.concatenate([np.frombuffer(file, np.uint8, offset=16) for file in files[:2]])
    labels = np.concatenate([np.frombuffer(file, np.uint8, offset=8) for file in files[2:]])
    return Examples(images.reshape(-1, 28, 28, 1), labels, test_rows=10_000, class_names=GARMENTS)


def _iris(offline: bool) -> pd.DataFrame:
    """Read scikit-learn's file directly: importing it takes longer than training on Iris does."""
    spec = importlib.util.find_spec("sklearn")
    assert spec is not None and spec.origin is not None
    file = Path(spec.origin).parent / "datasets/data/iris.csv"
    features = ["sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)"]
    iris = pd.read_csv(file, skiprows=1, names=[*features, "species"])
    species_names = np.array(["setosa", "versicolor", "virginica"])
    return iris.assign(species=species_names[iris["species"]])


def _digits(offline: bool) -> Examples:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Examples(digits.images[..., None], digits.target)


def _diabetes(offline: bool) -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    return diabetes.rename(columns={"target": "progression"})


_LOADERS: dict[str, Callable[[bool], pd.DataFrame | Examples | str]] = {
    "iris": _iris,
    "mobile_price": partial(_table, MOBILE_PRICE),
    "churn": partial(_table, CHURN),
    "fashion_mnist": _fashion_mnist,
    "digits": _digits,
    "diabetes": _diabetes,
    "shakespeare": _shakespeare,
    "sms_spam": _sms_spam,
}
