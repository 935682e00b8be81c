"""Fitted pipelines, as skl2onnx converts them."""

import numpy as np
import pytest
import skl2onnx
from onnx import TensorProto, helper
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer, text
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from tests.dialects.onnx.oracle import survives

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4)).astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = {"two": (SIGNAL > 0) * 3 + 4, "three": np.array(["low", "mid", "high"])[np.digitize(SIGNAL, [-0.5, 0.5])]}
UNSEEN = RNG.normal(size=(50, 4)).astype(np.float32)
SMALL = {"n_estimators": 10, "max_depth": 4, "random_state": 0}


def name_of(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "classifier",
    [
        ensemble.RandomForestClassifier(n_estimators=10, random_state=0),
        ensemble.GradientBoostingClassifier(**SMALL),
        ensemble.AdaBoostClassifier(n_estimators=3, random_state=0),
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(random_state=0),
        svm.SVC(kernel="poly"),
        svm.SVC(probability=True, random_state=0),
        GaussianNB(),
    ],
    ids=name_of,
)
def test_classifiers(classifier, labels, tmp_path):
    pipeline = make_pipeline(preprocessing.StandardScaler(), classifier).fit(X, LABELS[labels])
    survives(skl2onnx.to_onnx(pipeline, X), tmp_path, X=UNSEEN)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.ExtraTreesRegressor(**SMALL),
        ensemble.GradientBoostingRegressor(**SMALL),
        linear_model.Ridge(),
        svm.SVR(),
        svm.OneClassSVM(),
        preprocessing.Normalizer("max"),
        preprocessing.Binarizer(),
        preprocessing.PolynomialFeatures(),
    ],
    ids=name_of,
)
def test_regressors_and_transformers(estimator, tmp_path):
    survives(skl2onnx.to_onnx(estimator.fit(X, SIGNAL), X), tmp_path, X=UNSEEN)


def test_columns_of_strings_and_numbers(tmp_path):
    towns = np.array(["Oslo", "Lima", "Pune"], object)[RNG.integers(0, 3, (len(X), 2))]
    numbers = np.where(X > 1.5, np.nan, X)
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        (preprocessing.OrdinalEncoder(), [1]),
        (make_pipeline(SimpleImputer(), preprocessing.RobustScaler()), [2, 3, 5]),
    )
    pipeline = make_pipeline(columns, ensemble.RandomForestClassifier(**SMALL))
    pipeline.fit(np.hstack([towns, numbers]), LABELS["three"])
    types = [("towns", StringTensorType([None, 2])), ("numbers", FloatTensorType([None, 4]))]
    towns[0, 0] = "Bern"
    survives(skl2onnx.convert_sklearn(pipeline, initial_types=types), tmp_path, towns=towns, numbers=numbers)


def test_dictionaries(tmp_path):
    pipeline = make_pipeline(DictVectorizer(), linear_model.Ridge()).fit([{"a": 1.0}, {"b": 2.0, "c": 1.0}], [0, 1])
    types = [("x", DictionaryType(StringTensorType([1]), FloatTensorType([1])))]
    survives(skl2onnx.convert_sklearn(pipeline, initial_types=types), tmp_path, x={"c": 3.0, "a": 0.5})


@pytest.mark.parametrize("vectorizer", [text.CountVectorizer(), text.TfidfVectorizer(ngram_range=(1, 2))], ids=name_of)
def test_texts(vectorizer, tmp_path):
    texts = np.array(["The cat sat down", "the dog sat", "a dog and the cat", "down the road"], object)
    pipeline = make_pipeline(vectorizer, linear_model.LogisticRegression()).fit(texts, [0, 1, 1, 0])
    options = {type(vectorizer): {"locale": "C"}}
    model = skl2onnx.convert_sklearn(pipeline, initial_types=[("x", StringTensorType([None, 1]))], options=options)
    (tokenizer,) = [each for each in model.graph.node if each.domain == "com.microsoft"]  # no op of the standard
    model.graph.node.remove(tokenizer)
    model.graph.input.append(helper.make_tensor_value_info(tokenizer.output[0], TensorProto.STRING, [None, None]))
    tokens = np.array([["the", "cat", "sat", "the", "cat"], ["dog", "sat", "up", "#", "#"]], object)
    survives(model, tmp_path, x=texts[:2, None], **{tokenizer.output[0]: tokens})
