// Set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, then:
// drover install && pulumi package add drover && go mod tidy && pulumi up
package main

import (
	"example.com/pulumi-drover/sdk/go/drover"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		web, err := drover.NewVm(ctx, "web", &drover.VmArgs{
			Name:   pulumi.String("web-1"),
			Clone:  drover.VmCloneArgs{Name: pulumi.String("debian")},
			Cpu:    drover.VmCpuArgs{Cores: pulumi.Int(2)},
			Memory: pulumi.String("2G"),
			Agent:  drover.VmAgentArgs{Enabled: pulumi.Bool(true)},
			Disks: drover.VmDiskMap{
				"scsi0": drover.VmDiskArgs{Size: pulumi.String("20G")},
			},
			Networks: drover.VmNetworkMap{
				"net0": drover.VmNetworkArgs{Bridge: pulumi.String("vmbr0"), Ipv4: pulumi.String("dhcp")},
			},
			CloudInit: drover.VmCloudInitArgs{User: pulumi.String("ops")},
		})
		if err != nil {
			return err
		}
		ctx.Export("address", web.Ipv4Address)
		return nil
	})
}
