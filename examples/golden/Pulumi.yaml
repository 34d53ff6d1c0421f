name: golden
runtime: nodejs
description: A baked template and a group of its clones.
