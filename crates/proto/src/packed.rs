//! Routes and endpoints in a fixed layout. A large run sends each many million times, and as messages they
//! would take longer to encode than all the rest.

use crate::{Address, Route, limits};
use prost::bytes::{Buf, BufMut};

/// What the other end needs in order to connect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// The first queue pair's number, or the port that rdma_cm or UDP listens on.
    pub number: u32,
    /// The numbers of further queue pairs.
    pub more_numbers: Vec<u32>,
    /// The first packet sequence number.
    pub psn: u32,
    /// The buffer's address and key.
    pub address: u64,
    pub rkey: u32,
    /// How many reads this end can answer at once.
    pub reads: u32,
    /// Those of a second buffer, in GPU memory, that takes the messages. 0 if there is none.
    pub gpu_address: u64,
    pub gpu_rkey: u32,
}

/// Marks, in the count of further queue pairs, an endpoint that has a buffer in a GPU.
const IN_GPU: u8 = 0x80;

impl Endpoint {
    /// With one queue pair, in host memory.
    pub const BYTES: usize = 25;
    pub const MOST_BYTES: usize = Self::BYTES + 12 + 4 * limits::QUEUE_PAIRS as usize;

    #[inline]
    pub fn pack(&self, packed: &mut Vec<u8>) {
        let mut bytes = [0; Self::BYTES];
        let mut rest = &mut bytes[..];
        for word in [self.number, self.psn, self.rkey, self.reads] {
            rest.put_u32_le(word);
        }
        rest.put_u64_le(self.address);
        let is_in_gpu = self.gpu_address != 0;
        rest.put_u8(self.more_numbers.len() as u8 | flag(is_in_gpu, IN_GPU));
        packed.extend_from_slice(&bytes);
        if is_in_gpu {
            packed.put_u64_le(self.gpu_address);
            packed.put_u32_le(self.gpu_rkey);
        }
        for number in &self.more_numbers {
            packed.put_u32_le(*number);
        }
    }

    /// Takes the first from `packed`. `None` if it is cut short.
    #[inline]
    pub fn unpack(packed: &mut &[u8]) -> Option<Self> {
        let mut bytes = packed.split_off(..Self::BYTES)?;
        let [number, psn, rkey, reads] = std::array::from_fn(|_| bytes.get_u32_le());
        let (address, more) = (bytes.get_u64_le(), bytes.get_u8());
        let mut endpoint = Self {
            number,
            psn,
            address,
            rkey,
            reads,
            ..Self::default()
        };
        if more & IN_GPU != 0 {
            endpoint.gpu_address = packed.try_get_u64_le().ok()?;
            endpoint.gpu_rkey = packed.try_get_u32_le().ok()?;
        }
        for _ in 0..more & !IN_GPU {
            endpoint.more_numbers.push(packed.try_get_u32_le().ok()?);
        }
        Some(endpoint)
    }
}

fn flag(is_set: bool, flag: u8) -> u8 {
    if is_set { flag } else { 0 }
}

const GLOBAL: u8 = 1;
const ON_LINK: u8 = 2;
const HAS_GPU: u8 = 4;

impl Route {
    /// With the nonce of its connection.
    pub const BYTES: usize = 61;

    #[inline]
    pub fn pack(&self, nonce: u64, packed: &mut Vec<u8>) {
        let mut bytes = [0; Self::BYTES];
        let mut rest = &mut bytes[..];
        rest.put_u64_le(nonce);
        rest.put_u32_le(self.remote_lid);
        rest.put_u32_le(self.flow_label);
        // The kernel keeps none of these in more than 16 bits.
        for short in [
            self.port,
            self.gid_index,
            self.pkey_index,
            self.mtu,
            self.path_bits,
            self.gpu.unwrap_or(0),
        ] {
            rest.put_u16_le(short as u16);
        }
        for address in [self.local, self.remote] {
            rest.put_u128_le(address.unwrap_or_default().bits());
        }
        rest.put_u8(
            flag(self.global, GLOBAL)
                | flag(self.on_link, ON_LINK)
                | flag(self.gpu.is_some(), HAS_GPU),
        );
        packed.extend_from_slice(&bytes);
    }

    #[inline]
    pub fn unpack(packed: &[u8]) -> impl ExactSizeIterator<Item = (u64, Self)> {
        packed.chunks_exact(Self::BYTES).map(|mut bytes| {
            let nonce = bytes.get_u64_le();
            let (remote_lid, flow_label) = (bytes.get_u32_le(), bytes.get_u32_le());
            let [port, gid_index, pkey_index, mtu, path_bits, gpu] =
                std::array::from_fn(|_| bytes.get_u16_le().into());
            let [local, remote] = std::array::from_fn(|_| {
                let (low, high) = (bytes.get_u64_le(), bytes.get_u64_le());
                Some(Address { high, low })
            });
            let flags = bytes.get_u8();
            let route = Self {
                port,
                gid_index,
                pkey_index,
                mtu,
                local,
                remote,
                remote_lid,
                global: flags & GLOBAL != 0,
                flow_label,
                on_link: flags & ON_LINK != 0,
                path_bits,
                gpu: (flags & HAS_GPU != 0).then_some(gpu),
            };
            (nonce, route)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_come_back_as_they_were_packed() {
        let route = Route {
            port: 1,
            gid_index: 2,
            pkey_index: 3,
            mtu: 4096,
            local: Some(Address { high: 5, low: 6 }),
            remote: Some(Address { high: 7, low: 8 }),
            remote_lid: 9,
            global: true,
            flow_label: 10,
            on_link: false,
            path_bits: 11,
            gpu: Some(12),
        };
        let other = Route {
            global: false,
            on_link: true,
            gpu: None,
            ..route
        };
        let mut packed = Vec::new();
        route.pack(13, &mut packed);
        other.pack(14, &mut packed);
        assert_eq!(
            Route::unpack(&packed).collect::<Vec<_>>(),
            [(13, route), (14, other)]
        );
    }

    #[test]
    fn an_endpoint_comes_back_whole_or_not_at_all() {
        let endpoint = Endpoint {
            number: 1,
            more_numbers: vec![2, 3],
            psn: 4,
            address: 5 << 40,
            rkey: 6,
            reads: 7,
            gpu_address: 8 << 40,
            gpu_rkey: 9,
        };
        let mut packed = Vec::new();
        endpoint.pack(&mut packed);
        for length in 0..packed.len() {
            assert_eq!(Endpoint::unpack(&mut &packed[..length]), None);
        }
        assert_eq!(Endpoint::unpack(&mut &packed[..]), Some(endpoint));
    }
}
