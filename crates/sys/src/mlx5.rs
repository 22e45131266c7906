//! The calls of libmlx5 that are used. They are written out by hand from their manual pages, since the
//! headers that `regenerate` reads are older.
#![allow(nonstandard_style)]

use crate::{ibv_context, ibv_mr, ibv_pd, ibv_qp, ibv_qp_init_attr};
use std::ffi::{c_char, c_int, c_void};

pub const IBV_QP_INIT_ATTR_PD: u32 = 1;
pub const MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS: u64 = 1;
pub const MLX5DV_QP_CREATE_OOO_DP: u32 = 1 << 7;
pub const MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT: c_int = 1;

/// The library reads only the fields that `comp_mask` names.
#[repr(C)]
pub struct ibv_qp_init_attr_ex {
    pub qp_context: *mut c_void,
    pub send_cq: *mut crate::ibv_cq,
    pub recv_cq: *mut crate::ibv_cq,
    pub srq: *mut crate::ibv_srq,
    pub cap: crate::ibv_qp_cap,
    pub qp_type: crate::ibv_qp_type,
    pub sq_sig_all: i32,
    pub comp_mask: u32,
    pub pd: *mut ibv_pd,
    unused: [u64; 8],
}

impl ibv_qp_init_attr_ex {
    pub fn new(plain: ibv_qp_init_attr, pd: *mut ibv_pd) -> Self {
        let ibv_qp_init_attr {
            qp_context,
            send_cq,
            recv_cq,
            srq,
            cap,
            qp_type,
            sq_sig_all,
        } = plain;
        let comp_mask = IBV_QP_INIT_ATTR_PD;
        Self {
            qp_context,
            send_cq,
            recv_cq,
            srq,
            cap,
            qp_type,
            sq_sig_all,
            comp_mask,
            pd,
            unused: [0; 8],
        }
    }
}

#[repr(C)]
pub struct mlx5dv_qp_init_attr {
    pub comp_mask: u64,
    pub create_flags: u32,
    unused: [u64; 3],
}

impl mlx5dv_qp_init_attr {
    pub fn with_flags(create_flags: u32) -> Self {
        Self {
            comp_mask: MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
            create_flags,
            unused: [0; 3],
        }
    }
}

pub type mlx5dv_create_qp = unsafe extern "C" fn(
    *mut ibv_context,
    *mut ibv_qp_init_attr_ex,
    *mut mlx5dv_qp_init_attr,
) -> *mut ibv_qp;

pub type mlx5dv_reg_dmabuf_mr = unsafe extern "C" fn(
    pd: *mut ibv_pd,
    offset: u64,
    length: usize,
    iova: u64,
    fd: c_int,
    access: c_int,
    mlx5_access: c_int,
) -> *mut ibv_mr;

pub type mlx5dv_get_data_direct_sysfs_path =
    unsafe extern "C" fn(context: *mut ibv_context, path: *mut c_char, length: usize) -> c_int;

pub struct Mlx5 {
    pub mlx5dv_create_qp: mlx5dv_create_qp,
    /// From rdma-core 54, as is the next.
    pub mlx5dv_reg_dmabuf_mr: Option<mlx5dv_reg_dmabuf_mr>,
    pub mlx5dv_get_data_direct_sysfs_path: Option<mlx5dv_get_data_direct_sysfs_path>,
    _library: libloading::Library,
}

impl Mlx5 {
    /// # Safety
    /// `name` is rdma-core's libmlx5, or has the same calls.
    pub unsafe fn new(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the caller's promise. The library is kept for as long as the pointer into it.
        unsafe {
            let library = libloading::Library::new(name)?;
            Ok(Self {
                mlx5dv_create_qp: *library.get(b"mlx5dv_create_qp\0")?,
                mlx5dv_reg_dmabuf_mr: library
                    .get(b"mlx5dv_reg_dmabuf_mr\0")
                    .ok()
                    .map(|call| *call),
                mlx5dv_get_data_direct_sysfs_path: library
                    .get(b"mlx5dv_get_data_direct_sysfs_path\0")
                    .ok()
                    .map(|call| *call),
                _library: library,
            })
        }
    }
}
