run "starts_and_reports_an_address" {
  assert {
    condition     = proxmox_vm.web.status == "running" && output.address != null
    error_message = "The VM did not come up."
  }
}

run "takes_more_memory" {
  variables {
    memory = "4G"
  }

  assert {
    condition     = proxmox_vm.web.status == "running" && length(proxmox_vm.web.pending) == 0
    error_message = "The VM is stopped, or the new size still waits for a restart."
  }
}
