//! AES-256-GCM over the frames of one direction of a wire.
//!
//! A frame's nonce is its number, so one that is changed, dropped, repeated or moved does not open.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::Fault;

pub(super) const TAG_BYTES: usize = 16;

/// A key is changed after this many frames, or 256 GiB at most: within what TLS lets one key seal.
const FRAMES_A_KEY: u64 = 1 << 22;

pub(super) struct Sealing {
    secret: [u8; 32],
    key: Box<LessSafeKey>,
    frames: u64,
}

impl Sealing {
    pub fn new(secret: [u8; 32]) -> Self {
        let key = UnboundKey::new(&AES_256_GCM, &secret).expect("the key has the right length");
        Self { secret, key: Box::new(LessSafeKey::new(key)), frames: 0 }
    }

    /// Encrypts what `bytes` holds from `start` on, and adds its tag.
    pub fn seal(&mut self, bytes: &mut Vec<u8>, start: usize) {
        let nonce = self.next_nonce();
        let tag = self.key.seal_in_place_separate_tag(nonce, Aad::empty(), &mut bytes[start..]);
        bytes.extend_from_slice(tag.expect("a frame is short enough").as_ref());
    }

    pub fn open<'a>(&mut self, frame: &'a mut [u8]) -> Result<&'a mut [u8], Fault> {
        let nonce = self.next_nonce();
        let opened = self.key.open_in_place(nonce, Aad::empty(), frame);
        opened.map_err(|_| Fault::Nonsense("data that was changed on its way"))
    }

    fn next_nonce(&mut self) -> Nonce {
        if self.frames == FRAMES_A_KEY {
            let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &self.secret);
            let next = ring::hmac::sign(&key, b"wasq wire: the next key");
            *self = Self::new(next.as_ref().try_into().expect("SHA-256 gives 32 bytes"));
        }
        let mut nonce = [0; NONCE_LEN];
        nonce[..8].copy_from_slice(&self.frames.to_le_bytes());
        self.frames += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_opens_only_in_its_turn_also_when_the_key_changes() {
        let near_the_change = || Sealing { frames: FRAMES_A_KEY - 1, ..Sealing::new([7; 32]) };
        let mut sender = near_the_change();
        let [last, first] = [(); 2].map(|()| {
            let mut frame = b"rank 0".to_vec();
            sender.seal(&mut frame, 0);
            frame
        });
        assert!(near_the_change().open(&mut first.clone()).is_err());
        assert!(Sealing::new([7; 32]).open(&mut first.clone()).is_err(), "the key is the old one");
        let mut receiver = near_the_change();
        for mut frame in [last, first.clone()] {
            assert_eq!(receiver.open(&mut frame).unwrap(), b"rank 0");
        }
        assert!(receiver.open(&mut first.clone()).is_err());
    }
}
