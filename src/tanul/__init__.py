"""Neural networks that show their working and train through compiled vector code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tanul import math as math
    from tanul.classic import BayesClassifier as BayesClassifier
    from tanul.classic import BoxClassifier as BoxClassifier
    from tanul.classic import HMMClassifier as HMMClassifier
    from tanul.classic import MaximumLikelihoodClassifier as MaximumLikelihoodClassifier
    from tanul.classic import MinimumDistanceClassifier as MinimumDistanceClassifier
    from tanul.clustering import Clusters as Clusters
    from tanul.clustering import cluster as cluster
    from tanul.comparison import Comparison as Comparison
    from tanul.comparison import compare as compare
    from tanul.errors import DataWarning as DataWarning
    from tanul.errors import DivergenceError as DivergenceError
    from tanul.errors import TanulError as TanulError
    from tanul.estimators import NetClassifier as NetClassifier
    from tanul.estimators import NetRegressor as NetRegressor
    from tanul.explanation.lesson import explain as explain
    from tanul.layers import GRU as GRU
    from tanul.layers import LSTM as LSTM
    from tanul.layers import Activation as Activation
    from tanul.layers import Add as Add
    from tanul.layers import Attention as Attention
    from tanul.layers import AveragePool as AveragePool
    from tanul.layers import BatchNorm as BatchNorm
    from tanul.layers import Concatenate as Concatenate
    from tanul.layers import Conv as Conv
    from tanul.layers import ConvTranspose as ConvTranspose
    from tanul.layers import Dense as Dense
    from tanul.layers import Dropout as Dropout
    from tanul.layers import Embedding as Embedding
    from tanul.layers import Flatten as Flatten
    from tanul.layers import GlobalAveragePool as GlobalAveragePool
    from tanul.layers import GlobalMaxPool as GlobalMaxPool
    from tanul.layers import Huber as Huber
    from tanul.layers import Input as Input
    from tanul.layers import Layer as Layer
    from tanul.layers import LayerNorm as LayerNorm
    from tanul.layers import LeakyReLU as LeakyReLU
    from tanul.layers import Loss as Loss
    from tanul.layers import MaxPool as MaxPool
    from tanul.layers import PositionEmbedding as PositionEmbedding
    from tanul.layers import Reshape as Reshape
    from tanul.layers import Residual as Residual
    from tanul.layers import Scope as Scope
    from tanul.layers import Sigmoid as Sigmoid
    from tanul.layers import Tanh as Tanh
    from tanul.layers import TransformerBlock as TransformerBlock
    from tanul.layers import UpSampling as UpSampling
    from tanul.loading import load as load
    from tanul.model import Model as Model
    from tanul.model import train as train
    from tanul.network import Network as Network
    from tanul.preprocessing.scaling import Scaler as Scaler
    from tanul.training import LBFGS as LBFGS
    from tanul.training import SGD as SGD
    from tanul.training import Adam as Adam
    from tanul.training import BruteForce as BruteForce
    from tanul.training import CosineDecay as CosineDecay
    from tanul.training import ExponentialDecay as ExponentialDecay
    from tanul.training import History as History
    from tanul.training import LevenbergMarquardt as LevenbergMarquardt
    from tanul.training import StepDecay as StepDecay

# Each name is imported when it is first used, so that `import tanul` takes no time.
_HOMES = {
    "classic": "BayesClassifier BoxClassifier HMMClassifier MaximumLikelihoodClassifier "
    "MinimumDistanceClassifier",
    "preprocessing.scaling": "Scaler",
    "errors": "DataWarning DivergenceError TanulError",
    "estimators": "NetClassifier NetRegressor",
    "layers": "Activation AveragePool BatchNorm Conv Dense Dropout Embedding Flatten GRU "
    "GlobalAveragePool GlobalMaxPool Huber LSTM Layer LayerNorm LeakyReLU Loss MaxPool Reshape "
    "Residual Scope Sigmoid Tanh Add Attention Concatenate ConvTranspose Input PositionEmbedding "
    "TransformerBlock UpSampling",
    "loading": "load",
    "model": "Model train",
    "clustering": "Clusters cluster",
    "comparison": "Comparison compare",
    "explanation.lesson": "explain",
    "network": "Network",
    "training": "Adam BruteForce CosineDecay ExponentialDecay History LBFGS LevenbergMarquardt SGD "
    "StepDecay",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = sorted(_HOME_OF)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name == "math":
        return import_module("tanul.math")
    if name == "__version__":
        return import_module("importlib.metadata").version("tanul")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'tanul' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"tanul.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
