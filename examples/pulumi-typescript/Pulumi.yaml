name: web
runtime: nodejs
description: Web servers cloned from a cloud-init template.
