resource "proxmox_metrics_server" "influx" {
  name            = "influx"
  type            = "influxdb"
  server          = "192.0.2.60"
  port            = 8086
  influx_db_proto = "https"
  influx_bucket   = "proxmox"
  influx_token    = "change-me"
}

data "proxmox_metrics_server" "influx" {
  name = proxmox_metrics_server.influx.name
}

output "server" {
  value = data.proxmox_metrics_server.influx.server
}
