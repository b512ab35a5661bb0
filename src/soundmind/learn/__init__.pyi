from .estimators.classifiers import NetworkClassifier as NetworkClassifier
from .estimators.classifiers import RidgeEnsembleClassifier as RidgeEnsembleClassifier
from .estimators.crbm import ConvolutionalRBM as ConvolutionalRBM
from .estimators.selection import PearsonPcaSelector as PearsonPcaSelector
from .estimators.self_training import SelfTraining as SelfTraining
