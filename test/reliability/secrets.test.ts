import { expect, it } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { describeEngines } from "../support/engine.ts";
import { ARCHIVE } from "../support/guests.ts";
import { markers } from "../support/markers.ts";

describeEngines("marker secrets", (engine) => {
  it("appear in no log, error or diagnostic at TF_LOG=TRACE, whether a write works or fails", async () => {
    const env = { TF_LOG: "TRACE", PROXMOX_VE_API_TOKEN: undefined, XDG_CACHE_HOME: scratchFolder() };
    const work = await engine.workspace({ env });
    const secret = await markers(work.sim);
    // The engines quote the line that an error points at, so secrets come as variables, as they do in use.
    const variables = { ...secret, token: work.sim.token };
    const names = ["token", "password", "totp", "guest", "storage", "sshKey"] as const;
    for (const name of names) work.env[`TF_VAR_${name}`] = variables[name];
    secret.echo();
    work.write(`
      ${names.map((name) => `variable "${name}" { sensitive = true }`).join("\n")}
      provider "proxmox" {
        api_token = var.token
        ssh {
          username    = "ops"
          private_key = var.sshKey
          node {
            name    = "pve"
            address = "127.0.0.1"
            port    = ${secret.sshPort}
          }
        }
      }
      provider "proxmox" {
        alias       = "root"
        username    = "root@pam"
        password    = var.password
        totp_secret = var.totp
      }
      resource "proxmox_vm" "a" {
        power      = "stopped"
        cloud_init = { password = var.guest }
      }
      resource "proxmox_virtual_environment_vm" "a" {
        node_name = "pve"
        started   = false
        initialization {
          user_account { password = var.guest }
        }
      }
      resource "proxmox_vm_qemu" "a" {
        name        = "a"
        target_node = "pve"
        clone_id    = 9000
        power_state = "stopped"
        cipassword  = var.guest
      }
      resource "proxmox_container" "a" {
        provider = proxmox.root
        count    = 2
        vm_id    = 200 + count.index
        image    = "${ARCHIVE}"
        power    = "stopped"
        password = var.guest
      }
      resource "proxmox_storage_cifs" "a" {
        count    = 2
        id       = "office\${count.index}"
        server   = "files.example.com"
        share    = "proxmox"
        username = "proxmox"
        password = var.storage
      }
      resource "proxmox_virtual_environment_file" "a" {
        node_name    = "pve"
        datastore_id = "local"
        content_type = "snippets"
        source_raw {
          file_name = "a.yaml"
          data      = "a"
        }
      }`);

    const { errors, stdout, stderr, text } = await work.applyFailing();

    expect(errors, text).toHaveLength(6);
    expect(text.match(/cannot use '\(sensitive\)'/g)?.length).toBeGreaterThanOrEqual(5);
    expect(stderr).toMatch(/POST \/access\/ticket[\s\S]*POST \/nodes\/\w+\/lxc/);
    secret.expectNoneIn(`${text}\n${stdout}\n${stderr}`);
  });
});
