ephemeral "proxmox_guest_file" "kubeconfig" {
  vm_id = 100
  path  = "/etc/rancher/k3s/k3s.yaml"
  wait  = "10m"
}

# An ephemeral value can configure a provider or fill a write-only attribute.
locals {
  kubeconfig = yamldecode(ephemeral.proxmox_guest_file.kubeconfig.content)
}
