// Made by ../regenerate from the headers of rdma-core (OpenIB.org BSD licence). Do not edit.
use crate::verbs::*;
use libc::{sockaddr, sockaddr_in, sockaddr_in6, sockaddr_storage, socklen_t};

#[derive(PartialEq, Eq, Copy, Clone, Debug, Hash)]
#[repr(C, align(8))]
pub struct __BindgenOpaqueArray8<T>(pub T);
impl<T: Copy + Default, const N: usize> Default for __BindgenOpaqueArray8<[T; N]> {
    fn default() -> Self {
        Self([<T as Default>::default(); N])
    }
}
#[repr(C)]
pub struct __BindgenUnionField<T>(::std::marker::PhantomData<T>);
impl<T> __BindgenUnionField<T> {
    #[inline]
    pub const fn new() -> Self {
        __BindgenUnionField(::std::marker::PhantomData)
    }
    #[inline]
    pub const unsafe fn as_ref(&self) -> &T {
        unsafe { ::std::mem::transmute(self) }
    }
    #[inline]
    pub const unsafe fn as_mut(&mut self) -> &mut T {
        unsafe { ::std::mem::transmute(self) }
    }
}
impl<T> ::std::default::Default for __BindgenUnionField<T> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}
impl<T> ::std::clone::Clone for __BindgenUnionField<T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> ::std::marker::Copy for __BindgenUnionField<T> {}
impl<T> ::std::fmt::Debug for __BindgenUnionField<T> {
    fn fmt(&self, fmt: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
        fmt.write_str("__BindgenUnionField")
    }
}
impl<T> ::std::hash::Hash for __BindgenUnionField<T> {
    fn hash<H: ::std::hash::Hasher>(&self, _state: &mut H) {}
}
impl<T> ::std::cmp::PartialEq for __BindgenUnionField<T> {
    fn eq(&self, _other: &__BindgenUnionField<T>) -> bool {
        true
    }
}
impl<T> ::std::cmp::Eq for __BindgenUnionField<T> {}
#[repr(C)]
pub struct ibv_sa_path_rec {
    pub dgid: ibv_gid,
    pub sgid: ibv_gid,
    pub dlid: __be16,
    pub slid: __be16,
    pub raw_traffic: ::std::ffi::c_int,
    pub flow_label: __be32,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub reversible: ::std::ffi::c_int,
    pub numb_path: u8,
    pub pkey: __be16,
    pub sl: u8,
    pub mtu_selector: u8,
    pub mtu: u8,
    pub rate_selector: u8,
    pub rate: u8,
    pub packet_life_time_selector: u8,
    pub packet_life_time: u8,
    pub preference: u8,
}
impl Default for ibv_sa_path_rec {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const RDMA_CM_EVENT_ADDR_RESOLVED: rdma_cm_event_type = 0;
pub const RDMA_CM_EVENT_ADDR_ERROR: rdma_cm_event_type = 1;
pub const RDMA_CM_EVENT_ROUTE_RESOLVED: rdma_cm_event_type = 2;
pub const RDMA_CM_EVENT_ROUTE_ERROR: rdma_cm_event_type = 3;
pub const RDMA_CM_EVENT_CONNECT_REQUEST: rdma_cm_event_type = 4;
pub const RDMA_CM_EVENT_CONNECT_RESPONSE: rdma_cm_event_type = 5;
pub const RDMA_CM_EVENT_CONNECT_ERROR: rdma_cm_event_type = 6;
pub const RDMA_CM_EVENT_UNREACHABLE: rdma_cm_event_type = 7;
pub const RDMA_CM_EVENT_REJECTED: rdma_cm_event_type = 8;
pub const RDMA_CM_EVENT_ESTABLISHED: rdma_cm_event_type = 9;
pub const RDMA_CM_EVENT_DISCONNECTED: rdma_cm_event_type = 10;
pub const RDMA_CM_EVENT_DEVICE_REMOVAL: rdma_cm_event_type = 11;
pub const RDMA_CM_EVENT_MULTICAST_JOIN: rdma_cm_event_type = 12;
pub const RDMA_CM_EVENT_MULTICAST_ERROR: rdma_cm_event_type = 13;
pub const RDMA_CM_EVENT_ADDR_CHANGE: rdma_cm_event_type = 14;
pub const RDMA_CM_EVENT_TIMEWAIT_EXIT: rdma_cm_event_type = 15;
pub type rdma_cm_event_type = ::std::ffi::c_uint;
pub const RDMA_PS_IPOIB: rdma_port_space = 2;
pub const RDMA_PS_TCP: rdma_port_space = 262;
pub const RDMA_PS_UDP: rdma_port_space = 273;
pub const RDMA_PS_IB: rdma_port_space = 319;
pub type rdma_port_space = ::std::ffi::c_uint;
#[repr(C)]
pub struct rdma_ib_addr {
    pub sgid: ibv_gid,
    pub dgid: ibv_gid,
    pub pkey: __be16,
}
impl Default for rdma_ib_addr {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_addr {
    pub __bindgen_anon_1: rdma_addr__bindgen_ty_1,
    pub __bindgen_anon_2: rdma_addr__bindgen_ty_2,
    pub addr: rdma_addr__bindgen_ty_3,
}
#[repr(C)]
pub struct rdma_addr__bindgen_ty_1 {
    pub src_addr: __BindgenUnionField<sockaddr>,
    pub src_sin: __BindgenUnionField<sockaddr_in>,
    pub src_sin6: __BindgenUnionField<sockaddr_in6>,
    pub src_storage: __BindgenUnionField<sockaddr_storage>,
    pub bindgen_union_field: __BindgenOpaqueArray8<[u8; 128usize]>,
}
impl Default for rdma_addr__bindgen_ty_1 {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_addr__bindgen_ty_2 {
    pub dst_addr: __BindgenUnionField<sockaddr>,
    pub dst_sin: __BindgenUnionField<sockaddr_in>,
    pub dst_sin6: __BindgenUnionField<sockaddr_in6>,
    pub dst_storage: __BindgenUnionField<sockaddr_storage>,
    pub bindgen_union_field: __BindgenOpaqueArray8<[u8; 128usize]>,
}
impl Default for rdma_addr__bindgen_ty_2 {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_addr__bindgen_ty_3 {
    pub ibaddr: __BindgenUnionField<rdma_ib_addr>,
    pub bindgen_union_field: __BindgenOpaqueArray8<[u8; 40usize]>,
}
impl Default for rdma_addr__bindgen_ty_3 {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for rdma_addr {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_route {
    pub addr: rdma_addr,
    pub path_rec: *mut ibv_sa_path_rec,
    pub num_paths: ::std::ffi::c_int,
}
impl Default for rdma_route {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct rdma_event_channel {
    pub fd: ::std::ffi::c_int,
}
#[repr(C)]
pub struct rdma_cm_id {
    pub verbs: *mut ibv_context,
    pub channel: *mut rdma_event_channel,
    pub context: *mut ::std::ffi::c_void,
    pub qp: *mut ibv_qp,
    pub route: rdma_route,
    pub ps: rdma_port_space,
    pub port_num: u8,
    pub event: *mut rdma_cm_event,
    pub send_cq_channel: *mut ibv_comp_channel,
    pub send_cq: *mut ibv_cq,
    pub recv_cq_channel: *mut ibv_comp_channel,
    pub recv_cq: *mut ibv_cq,
    pub srq: *mut ibv_srq,
    pub pd: *mut ibv_pd,
    pub qp_type: ibv_qp_type,
}
impl Default for rdma_cm_id {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct rdma_conn_param {
    pub private_data: *const ::std::ffi::c_void,
    pub private_data_len: u8,
    pub responder_resources: u8,
    pub initiator_depth: u8,
    pub flow_control: u8,
    pub retry_count: u8,
    pub rnr_retry_count: u8,
    pub srq: u8,
    pub qp_num: u32,
}
impl Default for rdma_conn_param {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_ud_param {
    pub private_data: *const ::std::ffi::c_void,
    pub private_data_len: u8,
    pub ah_attr: ibv_ah_attr,
    pub qp_num: u32,
    pub qkey: u32,
}
impl Default for rdma_ud_param {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_cm_event {
    pub id: *mut rdma_cm_id,
    pub listen_id: *mut rdma_cm_id,
    pub event: rdma_cm_event_type,
    pub status: ::std::ffi::c_int,
    pub param: rdma_cm_event__bindgen_ty_1,
}
#[repr(C)]
pub struct rdma_cm_event__bindgen_ty_1 {
    pub conn: __BindgenUnionField<rdma_conn_param>,
    pub ud: __BindgenUnionField<rdma_ud_param>,
    pub bindgen_union_field: __BindgenOpaqueArray8<[u8; 56usize]>,
}
impl Default for rdma_cm_event__bindgen_ty_1 {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
impl Default for rdma_cm_event {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
pub struct rdma_addrinfo {
    pub ai_flags: ::std::ffi::c_int,
    pub ai_family: ::std::ffi::c_int,
    pub ai_qp_type: ::std::ffi::c_int,
    pub ai_port_space: ::std::ffi::c_int,
    pub ai_src_len: socklen_t,
    pub ai_dst_len: socklen_t,
    pub ai_src_addr: *mut sockaddr,
    pub ai_dst_addr: *mut sockaddr,
    pub ai_src_canonname: *mut ::std::ffi::c_char,
    pub ai_dst_canonname: *mut ::std::ffi::c_char,
    pub ai_route_len: usize,
    pub ai_route: *mut ::std::ffi::c_void,
    pub ai_connect_len: usize,
    pub ai_connect: *mut ::std::ffi::c_void,
    pub ai_next: *mut rdma_addrinfo,
}
impl Default for rdma_addrinfo {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const RDMA_OPTION_ID: _bindgen_ty_25 = 0;
pub const RDMA_OPTION_IB: _bindgen_ty_25 = 1;
pub type _bindgen_ty_25 = ::std::ffi::c_uint;
pub const RDMA_OPTION_ID_TOS: _bindgen_ty_26 = 0;
pub const RDMA_OPTION_ID_REUSEADDR: _bindgen_ty_26 = 1;
pub const RDMA_OPTION_ID_AFONLY: _bindgen_ty_26 = 2;
pub const RDMA_OPTION_ID_ACK_TIMEOUT: _bindgen_ty_26 = 3;
pub type _bindgen_ty_26 = ::std::ffi::c_uint;
pub const RDMA_OPTION_IB_PATH: _bindgen_ty_27 = 1;
pub type _bindgen_ty_27 = ::std::ffi::c_uint;
pub struct Cm {
    __library: ::libloading::Library,
    pub rdma_create_event_channel:
        Result<unsafe extern "C" fn() -> *mut rdma_event_channel, ::libloading::Error>,
    pub rdma_destroy_event_channel:
        Result<unsafe extern "C" fn(channel: *mut rdma_event_channel), ::libloading::Error>,
    pub rdma_create_id: Result<
        unsafe extern "C" fn(
            channel: *mut rdma_event_channel,
            id: *mut *mut rdma_cm_id,
            context: *mut ::std::ffi::c_void,
            ps: rdma_port_space,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_destroy_id:
        Result<unsafe extern "C" fn(id: *mut rdma_cm_id) -> ::std::ffi::c_int, ::libloading::Error>,
    pub rdma_bind_addr: Result<
        unsafe extern "C" fn(id: *mut rdma_cm_id, addr: *mut sockaddr) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_resolve_addr: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            src_addr: *mut sockaddr,
            dst_addr: *mut sockaddr,
            timeout_ms: ::std::ffi::c_int,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_resolve_route: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            timeout_ms: ::std::ffi::c_int,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_create_qp: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            pd: *mut ibv_pd,
            qp_init_attr: *mut ibv_qp_init_attr,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_destroy_qp: Result<unsafe extern "C" fn(id: *mut rdma_cm_id), ::libloading::Error>,
    pub rdma_connect: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            conn_param: *mut rdma_conn_param,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_listen: Result<
        unsafe extern "C" fn(id: *mut rdma_cm_id, backlog: ::std::ffi::c_int) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_accept: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            conn_param: *mut rdma_conn_param,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_disconnect:
        Result<unsafe extern "C" fn(id: *mut rdma_cm_id) -> ::std::ffi::c_int, ::libloading::Error>,
    pub rdma_get_cm_event: Result<
        unsafe extern "C" fn(
            channel: *mut rdma_event_channel,
            event: *mut *mut rdma_cm_event,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_ack_cm_event: Result<
        unsafe extern "C" fn(event: *mut rdma_cm_event) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_get_src_port:
        Result<unsafe extern "C" fn(id: *mut rdma_cm_id) -> __be16, ::libloading::Error>,
    pub rdma_set_option: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            level: ::std::ffi::c_int,
            optname: ::std::ffi::c_int,
            optval: *mut ::std::ffi::c_void,
            optlen: usize,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
    pub rdma_migrate_id: Result<
        unsafe extern "C" fn(
            id: *mut rdma_cm_id,
            channel: *mut rdma_event_channel,
        ) -> ::std::ffi::c_int,
        ::libloading::Error,
    >,
}
impl Cm {
    pub unsafe fn new<P>(path: P) -> Result<Self, ::libloading::Error>
    where
        P: AsRef<::std::ffi::OsStr>,
    {
        let path = path.as_ref();
        let library = unsafe { ::libloading::Library::new(path) }?;
        unsafe { Self::from_library(library) }
    }
    pub unsafe fn from_library<L>(library: L) -> Result<Self, ::libloading::Error>
    where
        L: Into<::libloading::Library>,
    {
        let __library = library.into();
        let rdma_create_event_channel =
            unsafe { __library.get(b"rdma_create_event_channel\0") }.map(|sym| *sym);
        let rdma_destroy_event_channel =
            unsafe { __library.get(b"rdma_destroy_event_channel\0") }.map(|sym| *sym);
        let rdma_create_id = unsafe { __library.get(b"rdma_create_id\0") }.map(|sym| *sym);
        let rdma_destroy_id = unsafe { __library.get(b"rdma_destroy_id\0") }.map(|sym| *sym);
        let rdma_bind_addr = unsafe { __library.get(b"rdma_bind_addr\0") }.map(|sym| *sym);
        let rdma_resolve_addr = unsafe { __library.get(b"rdma_resolve_addr\0") }.map(|sym| *sym);
        let rdma_resolve_route = unsafe { __library.get(b"rdma_resolve_route\0") }.map(|sym| *sym);
        let rdma_create_qp = unsafe { __library.get(b"rdma_create_qp\0") }.map(|sym| *sym);
        let rdma_destroy_qp = unsafe { __library.get(b"rdma_destroy_qp\0") }.map(|sym| *sym);
        let rdma_connect = unsafe { __library.get(b"rdma_connect\0") }.map(|sym| *sym);
        let rdma_listen = unsafe { __library.get(b"rdma_listen\0") }.map(|sym| *sym);
        let rdma_accept = unsafe { __library.get(b"rdma_accept\0") }.map(|sym| *sym);
        let rdma_disconnect = unsafe { __library.get(b"rdma_disconnect\0") }.map(|sym| *sym);
        let rdma_get_cm_event = unsafe { __library.get(b"rdma_get_cm_event\0") }.map(|sym| *sym);
        let rdma_ack_cm_event = unsafe { __library.get(b"rdma_ack_cm_event\0") }.map(|sym| *sym);
        let rdma_get_src_port = unsafe { __library.get(b"rdma_get_src_port\0") }.map(|sym| *sym);
        let rdma_set_option = unsafe { __library.get(b"rdma_set_option\0") }.map(|sym| *sym);
        let rdma_migrate_id = unsafe { __library.get(b"rdma_migrate_id\0") }.map(|sym| *sym);
        Ok(Cm {
            __library,
            rdma_create_event_channel,
            rdma_destroy_event_channel,
            rdma_create_id,
            rdma_destroy_id,
            rdma_bind_addr,
            rdma_resolve_addr,
            rdma_resolve_route,
            rdma_create_qp,
            rdma_destroy_qp,
            rdma_connect,
            rdma_listen,
            rdma_accept,
            rdma_disconnect,
            rdma_get_cm_event,
            rdma_ack_cm_event,
            rdma_get_src_port,
            rdma_set_option,
            rdma_migrate_id,
        })
    }
    pub unsafe fn rdma_create_event_channel(&self) -> *mut rdma_event_channel {
        unsafe {
            (self
                .rdma_create_event_channel
                .as_ref()
                .expect("Expected function, got error."))()
        }
    }
    pub unsafe fn rdma_destroy_event_channel(&self, channel: *mut rdma_event_channel) {
        unsafe {
            (self
                .rdma_destroy_event_channel
                .as_ref()
                .expect("Expected function, got error."))(channel)
        }
    }
    pub unsafe fn rdma_create_id(
        &self,
        channel: *mut rdma_event_channel,
        id: *mut *mut rdma_cm_id,
        context: *mut ::std::ffi::c_void,
        ps: rdma_port_space,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_create_id
                .as_ref()
                .expect("Expected function, got error."))(channel, id, context, ps)
        }
    }
    pub unsafe fn rdma_destroy_id(&self, id: *mut rdma_cm_id) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_destroy_id
                .as_ref()
                .expect("Expected function, got error."))(id)
        }
    }
    pub unsafe fn rdma_bind_addr(
        &self,
        id: *mut rdma_cm_id,
        addr: *mut sockaddr,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_bind_addr
                .as_ref()
                .expect("Expected function, got error."))(id, addr)
        }
    }
    pub unsafe fn rdma_resolve_addr(
        &self,
        id: *mut rdma_cm_id,
        src_addr: *mut sockaddr,
        dst_addr: *mut sockaddr,
        timeout_ms: ::std::ffi::c_int,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_resolve_addr
                .as_ref()
                .expect("Expected function, got error."))(
                id, src_addr, dst_addr, timeout_ms
            )
        }
    }
    pub unsafe fn rdma_resolve_route(
        &self,
        id: *mut rdma_cm_id,
        timeout_ms: ::std::ffi::c_int,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_resolve_route
                .as_ref()
                .expect("Expected function, got error."))(id, timeout_ms)
        }
    }
    pub unsafe fn rdma_create_qp(
        &self,
        id: *mut rdma_cm_id,
        pd: *mut ibv_pd,
        qp_init_attr: *mut ibv_qp_init_attr,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_create_qp
                .as_ref()
                .expect("Expected function, got error."))(id, pd, qp_init_attr)
        }
    }
    pub unsafe fn rdma_destroy_qp(&self, id: *mut rdma_cm_id) {
        unsafe {
            (self
                .rdma_destroy_qp
                .as_ref()
                .expect("Expected function, got error."))(id)
        }
    }
    pub unsafe fn rdma_connect(
        &self,
        id: *mut rdma_cm_id,
        conn_param: *mut rdma_conn_param,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_connect
                .as_ref()
                .expect("Expected function, got error."))(id, conn_param)
        }
    }
    pub unsafe fn rdma_listen(
        &self,
        id: *mut rdma_cm_id,
        backlog: ::std::ffi::c_int,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_listen
                .as_ref()
                .expect("Expected function, got error."))(id, backlog)
        }
    }
    pub unsafe fn rdma_accept(
        &self,
        id: *mut rdma_cm_id,
        conn_param: *mut rdma_conn_param,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_accept
                .as_ref()
                .expect("Expected function, got error."))(id, conn_param)
        }
    }
    pub unsafe fn rdma_disconnect(&self, id: *mut rdma_cm_id) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_disconnect
                .as_ref()
                .expect("Expected function, got error."))(id)
        }
    }
    pub unsafe fn rdma_get_cm_event(
        &self,
        channel: *mut rdma_event_channel,
        event: *mut *mut rdma_cm_event,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_get_cm_event
                .as_ref()
                .expect("Expected function, got error."))(channel, event)
        }
    }
    pub unsafe fn rdma_ack_cm_event(&self, event: *mut rdma_cm_event) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_ack_cm_event
                .as_ref()
                .expect("Expected function, got error."))(event)
        }
    }
    pub unsafe fn rdma_get_src_port(&self, id: *mut rdma_cm_id) -> __be16 {
        unsafe {
            (self
                .rdma_get_src_port
                .as_ref()
                .expect("Expected function, got error."))(id)
        }
    }
    pub unsafe fn rdma_set_option(
        &self,
        id: *mut rdma_cm_id,
        level: ::std::ffi::c_int,
        optname: ::std::ffi::c_int,
        optval: *mut ::std::ffi::c_void,
        optlen: usize,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_set_option
                .as_ref()
                .expect("Expected function, got error."))(
                id, level, optname, optval, optlen
            )
        }
    }
    pub unsafe fn rdma_migrate_id(
        &self,
        id: *mut rdma_cm_id,
        channel: *mut rdma_event_channel,
    ) -> ::std::ffi::c_int {
        unsafe {
            (self
                .rdma_migrate_id
                .as_ref()
                .expect("Expected function, got error."))(id, channel)
        }
    }
}
