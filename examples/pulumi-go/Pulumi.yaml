name: web
runtime: go
description: A web server cloned from a cloud-init template.
