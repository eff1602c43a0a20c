"""Generated problems, fitted by fastsvm and by LIBSVM, and audited in NumPy.

python -m tests.differential --count 5000 --seed 0
"""
