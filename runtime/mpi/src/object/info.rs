//! Info objects: lists of keys and values. No hint changes what this MPI does.

use crate::abi;
use crate::call::Call;
use crate::charge::Charge;
use crate::error::{Error, Result, count, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Info_create => anytime(|call: &mut Call<'_>, info: u32| call.put_empty_info(info)),
    MPI_Info_dup => anytime(|call: &mut Call<'_>, info: i32, new: u32| {
        let entries = call.read_info(info, <[Entry]>::to_vec)?;
        call.put_info(new, entries)
    }),
    MPI_Info_free => anytime(|call: &mut Call<'_>, info: u32| {
        call.free(info, |call, info| call.state().infos.remove(info).map(drop))
    }),
    MPI_Info_set => anytime(set),
    MPI_Info_delete => anytime(delete),
    MPI_Info_get => anytime(|call: &mut Call<'_>, info: i32, key: u32, room: i32, value: u32, flag: u32| {
        let found = look_up(call, info, key, flag)?;
        let room = int(count(room)?.min(MAX_VALUE_BYTES) + 1);
        found.map_or(Ok(()), |found| call.put_text(value, room, &found).map(drop))
    }),
    MPI_Info_get_valuelen => anytime(|call: &mut Call<'_>, info: i32, key: u32, length: u32, flag: u32| {
        look_up(call, info, key, flag)?.map_or(Ok(()), |found| call.put(length, int(found.len())))
    }),
    MPI_Info_get_nkeys => anytime(|call: &mut Call<'_>, info: i32, keys: u32| {
        let length = call.read_info(info, <[Entry]>::len)?;
        call.put(keys, int(length))
    }),
    MPI_Info_get_nthkey => anytime(nth_key),
};

const MAX_KEY_BYTES: usize = abi::MAX_INFO_KEY as usize - 1;
const MAX_VALUE_BYTES: usize = abi::MAX_INFO_VAL as usize - 1;
/// What an entry is counted as, whatever it holds.
const ENTRY_BYTES: usize = MAX_KEY_BYTES + MAX_VALUE_BYTES + size_of::<Entry>();

type Entry = (Vec<u8>, Vec<u8>);

pub(crate) struct Info {
    entries: Vec<Entry>,
    charge: Charge,
}

impl Call<'_> {
    /// Checks an argument that gives hints, and may be `MPI_INFO_NULL`.
    pub fn check_info(&mut self, handle: i32) -> Result<()> {
        if handle == abi::INFO_NULL { Ok(()) } else { self.read_info(handle, |_| ()) }
    }

    pub fn put_empty_info(&mut self, address: u32) -> Result<()> {
        self.put_info(address, Vec::new())
    }

    fn put_info(&mut self, address: u32, entries: Vec<Entry>) -> Result<()> {
        let charge = self.charge(entries.len() * ENTRY_BYTES)?;
        let handle = self.state().infos.insert(Info { entries, charge })?;
        self.put(address, handle)
    }

    fn read_info<R>(&mut self, handle: i32, read: impl FnOnce(&[Entry]) -> R) -> Result<R> {
        if handle != abi::INFO_ENV {
            return Ok(read(&self.state().infos.get(handle)?.entries));
        }
        let host = self.job.host_name(self.rank.number).to_owned();
        let entries = [("maxprocs", self.job.options.ranks.to_string()), ("host", host)];
        Ok(read(&entries.map(|(key, value)| (key.into(), value.into()))))
    }

    fn info_text(&self, address: u32, most: usize, class: i32) -> Result<Vec<u8>> {
        let text = self.get_text(address, most + 1)?;
        if text.len() > most {
            return Err(Error::new(class, format_args!("the text is longer than {most} bytes")));
        }
        Ok(text)
    }
}

fn set(call: &mut Call<'_>, info: i32, key: u32, value: u32) -> Result<()> {
    let key = call.info_text(key, MAX_KEY_BYTES, abi::ERR_INFO_KEY)?;
    let value = call.info_text(value, MAX_VALUE_BYTES, abi::ERR_INFO_VALUE)?;
    let Info { entries, charge } = call.state().infos.get_mut(info)?;
    match entries.iter_mut().find(|entry| entry.0 == key) {
        Some(entry) => entry.1 = value,
        None => {
            charge.follow((entries.len() + 1) * ENTRY_BYTES).map(|()| entries.push((key, value)))?
        }
    }
    Ok(())
}

fn delete(call: &mut Call<'_>, info: i32, key: u32) -> Result<()> {
    let key = call.info_text(key, MAX_KEY_BYTES, abi::ERR_INFO_KEY)?;
    let entries = &mut call.state().infos.get_mut(info)?.entries;
    let index = entries.iter().position(|entry| entry.0 == key);
    entries.remove(
        index.ok_or_else(|| Error::new(abi::ERR_INFO_NOKEY, "the info object has no such key"))?,
    );
    Ok(())
}

fn look_up(call: &mut Call<'_>, info: i32, key: u32, flag: u32) -> Result<Option<Vec<u8>>> {
    let key = call.info_text(key, MAX_KEY_BYTES, abi::ERR_INFO_KEY)?;
    let found = call
        .read_info(info, |entries| Some(entries.iter().find(|entry| entry.0 == key)?.1.clone()))?;
    call.put_flag(flag, found.is_some()).map(|()| found)
}

fn nth_key(call: &mut Call<'_>, info: i32, index: i32, key: u32) -> Result<()> {
    let found =
        call.read_info(info, |entries| Some(entries.get(usize::try_from(index).ok()?)?.0.clone()))?;
    let found = found.ok_or_else(|| {
        Error::argument(format_args!("the info object has no key number {index}"))
    })?;
    call.put_text(key, abi::MAX_INFO_KEY, &found).map(drop)
}
