# For SpeechBrain's from_hparams. `slurpfood predict` and Recogniser never read this file.
pretrainer: !new:slurpfood.speechbrain_interface.RecogniserModule
modules:
    recogniser: !ref <pretrainer>
