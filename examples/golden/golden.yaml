#cloud-config
packages: [qemu-guest-agent, nginx]
runcmd:
  - set -e
  - systemctl start qemu-guest-agent
  - echo "Release 1" > /var/www/html/index.html
