resource "proxmox_notification_matcher" "failed_backups" {
  name           = "failed-backups"
  match_field    = ["exact:type=vzdump"]
  match_severity = ["warning", "error"]
  targets        = ["mail-to-root"]
}
