//! Whether a file is on a file system that other machines may use at the same time.

use std::path::Path;

#[cfg(target_os = "linux")]
pub(crate) fn is_on_network(path: &Path) -> bool {
    /// From statfs(2): NFS, the three of SMB, AFS twice, Ceph, Lustre, GPFS, 9p, and FUSE, which sshfs and others use.
    const KINDS: [u32; 11] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x5346_414f,
        0x6b41_4653,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
        0x0102_1997,
        0x6573_5546,
    ];
    rustix::fs::statfs(path).is_ok_and(|system| KINDS.contains(&(system.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub(crate) fn is_on_network(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|system| system.f_flags & MNT_LOCAL == 0)
}

/// A mapped drive resolves to the share that it stands for.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn is_on_network(path: &Path) -> bool {
    path.canonicalize()
        .is_ok_and(|real| real.to_string_lossy().starts_with(r"\\?\UNC\"))
}
