# What each part of the robust setting adds, on pairs and intents that are held out from training.
# Each row keeps the parts above it. Rooms and noise have a sweep of their own.
experiments: [coffee_cg, oov]
encoders: [whisper]
methods:
    mean: {}
    attentive:
        robust: true
        balance: false
        pooling: !name:slurpfood.models.pooling.AttentivePooling {label_heads: 1, dropout: 0}
    own_queries:
        robust: true
        balance: false
        pooling: !name:slurpfood.models.pooling.AttentivePooling {dropout: 0}
    dropout: {robust: true, balance: false}
    balance: {robust: true}
settings: {frozen_layers: all, augment: false, hold_out: intent, score_on: dev}
