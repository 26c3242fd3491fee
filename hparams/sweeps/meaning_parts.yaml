# What each part of the meaning encoder's method adds. Each row keeps the parts above it.
# Add --hold_out=intent --score_on=dev to compare them without a test set.
experiments: [oov, mic]
encoders: [meaning]
methods:
    plain: {balance: false, name_prior: 0, hypotheses: 1, ngram_buckets: 0}
    balance: {name_prior: 0, hypotheses: 1, ngram_buckets: 0}
    names: {hypotheses: 1, ngram_buckets: 0}
    hypotheses: {ngram_buckets: 0}
    ngrams: {}
