# Our system on any recordings: give --data_folder a folder or a manifest.
recipe: kshot
