name: db
runtime: nodejs
description: A database VM with its firewall, HA entry and backups.
