"""What a recogniser needs to listen and to answer, without torch.

Exported models carry a copy, so these modules import each other by relative names. Of the rest they
import only the light parts of `slurpfood_prep`, such as its errors and decoders, which go too.
"""
