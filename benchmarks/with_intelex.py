"""scikit-learn-intelex's side of the RBF SVM benchmark, for Python 3.14."""

import warnings

from sklearnex.svm import SVC

from benchmarks.measure import time_estimator


def time_svc(train, y, test):
    warnings.simplefilter("ignore")
    SVC().fit(train[:200], y[:200]).predict(test[:200])  # excludes the library's initialization
    return time_estimator(SVC(cache_size=2000), train, y, test)
