name: web
runtime:
  name: python
  options:
    virtualenv: venv
description: A web server cloned from a cloud-init template.
