//! A VLAN's id. sysfs lacks it, and only root reads /proc/net/vlan, but anyone may ask the kernel.

use std::os::fd::AsRawFd;

/// From linux/sockios.h and linux/if_vlan.h.
const SIOCGIFVLAN: libc::c_ulong = 0x8982;
const GET_VLAN_VID_CMD: i32 = 9;

/// `struct vlan_ioctl_args`, with the member of its union that this command fills.
#[repr(C)]
struct Request {
    command: i32,
    interface: [u8; 24],
    id: u32,
    rest: [u8; 24],
}

/// `interface` should be a VLAN. Asking about another may make the kernel load its VLAN module.
pub fn vlan_id(interface: &str) -> Option<u32> {
    let mut request = Request {
        command: GET_VLAN_VID_CMD,
        interface: [0; 24],
        id: 0,
        rest: [0; 24],
    };
    request.interface[..libc::IFNAMSIZ - 1]
        .get_mut(..interface.len())?
        .copy_from_slice(interface.as_bytes());
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::DGRAM, None).ok()?;
    // SAFETY: the socket is open, and the request is as large as the kernel's structure.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), SIOCGIFVLAN as _, &raw mut request) };
    (result == 0).then_some(request.id)
}
