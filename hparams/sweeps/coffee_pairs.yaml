# The robust setting beside the paper's method, on unseen pairs of drink and size in people's speech.
experiments: [coffee_cg]
methods:
    baseline: {}
    robust: {robust: true}
