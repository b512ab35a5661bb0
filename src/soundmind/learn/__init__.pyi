from .crbm import ConvolutionalRBM as ConvolutionalRBM
from .estimators import NetworkClassifier as NetworkClassifier
from .estimators import RidgeEnsembleClassifier as RidgeEnsembleClassifier
from .selection import PearsonPcaSelector as PearsonPcaSelector
from .self_training import SelfTraining as SelfTraining
