//! Values that a guest hangs on an object, and the callbacks that copy and delete them.

use crate::abi::{self, Kind};
use crate::call::Call;
use crate::charge::Charge;
use crate::error::{Error, Result, int};
use crate::link::{Import, imports};

pub(super) const IMPORTS: &[Import] = imports! {
    MPI_Comm_create_keyval => plain(create_key(Kind::Comm)),
    MPI_Keyval_create => plain(create_key(Kind::Comm)),
    MPI_Type_create_keyval => plain(create_key(Kind::Datatype)),
    MPI_Win_create_keyval => plain(create_key(Kind::Win)),
    MPI_Comm_free_keyval => plain(free_key),
    MPI_Keyval_free => plain(free_key),
    MPI_Type_free_keyval => plain(free_key),
    MPI_Win_free_keyval => plain(free_key),
    MPI_Comm_set_attr => plain(set(Kind::Comm)),
    MPI_Attr_put => plain(set(Kind::Comm)),
    MPI_Type_set_attr => plain(set(Kind::Datatype)),
    MPI_Win_set_attr => plain(set(Kind::Win)),
    MPI_Comm_get_attr => plain(get(Kind::Comm)),
    MPI_Type_get_attr => plain(get(Kind::Datatype)),
    MPI_Win_get_attr => plain(get(Kind::Win)),
    MPI_Comm_delete_attr => plain(delete(Kind::Comm)),
    MPI_Attr_delete => plain(delete(Kind::Comm)),
    MPI_Type_delete_attr => plain(delete(Kind::Datatype)),
    MPI_Win_delete_attr => plain(delete(Kind::Win)),
};

/// A null callback does nothing.
#[derive(Clone, Copy)]
pub(crate) struct Keyval {
    kind: Kind,
    on_copy: u32,
    on_delete: u32,
    extra: i32,
}

/// It holds its key's callbacks, which outlive the key.
pub(super) struct Attribute {
    key: i32,
    keyval: Keyval,
    value: i32,
    _charge: Charge,
}

fn check_callback(code: i32) -> Result<()> {
    match code {
        abi::SUCCESS => Ok(()),
        _ => Err(Error::new(code, format_args!("an attribute's callback returned {code}"))),
    }
}

impl Call<'_> {
    fn keyval(&mut self, kind: Kind, key: i32) -> Result<Keyval> {
        let keyval = *self.state().keyvals.get(key)?;
        if keyval.kind != kind {
            let text = format_args!("the key was made for an {}", keyval.kind.c_type());
            return Err(Error::new(abi::ERR_KEYVAL, text));
        }
        Ok(keyval)
    }

    fn attributes(&mut self, handle: i32) -> &[Attribute] {
        self.state().extras.get(&handle).map_or(&[], |extras| &extras.attributes)
    }

    fn attach(&mut self, handle: i32, key: i32, keyval: Keyval, value: i32) -> Result<()> {
        let _charge = self.charge(2 * size_of::<Attribute>())?;
        self.extras(keyval.kind, handle)
            .map(|extras| extras.attributes.push(Attribute { key, keyval, value, _charge }))
    }

    fn detach(&mut self, handle: i32, key: i32) -> Result<()> {
        let Some(extras) = self.state().extras.get_mut(&handle) else { return Ok(()) };
        let Some(index) = extras.attributes.iter().rposition(|one| one.key == key) else {
            return Ok(());
        };
        let Attribute { keyval, value, .. } = extras.attributes.remove(index);
        match keyval.on_delete {
            0 => Ok(()),
            function => {
                check_callback(self.call_back(function, &[handle, key, value, keyval.extra])?)
            }
        }
    }

    /// The latest goes first.
    pub fn delete_attributes(&mut self, handle: i32) -> Result<()> {
        while let Some(key) = self.attributes(handle).last().map(|attribute| attribute.key) {
            self.detach(handle, key)?;
        }
        Ok(())
    }

    /// Gives a duplicate the attributes that their callbacks say it should have.
    pub fn copy_attributes(&mut self, from: i32, to: i32) -> Result<()> {
        let copied = self.attributes(from).iter().filter(|one| one.keyval.on_copy != 0);
        for (key, keyval, value) in
            copied.map(|one| (one.key, one.keyval, one.value)).collect::<Vec<_>>()
        {
            let answer = self.with_guest_bytes(8, |call, copy| {
                call.put_all(copy, &[0, 0])?;
                let arguments =
                    [from, key, keyval.extra, value, copy.cast_signed(), (copy + 4).cast_signed()];
                check_callback(call.call_back(keyval.on_copy, &arguments)?)?;
                call.get_all::<i32>(copy, 2)
            })?;
            if answer[1] != 0 {
                self.attach(to, key, keyval, answer[0])?;
            }
        }
        Ok(())
    }

    /// The `int` under a predefined key of a communicator.
    fn environment(&mut self, key: i32) -> Option<i32> {
        match key {
            abi::TAG_UB => Some(i32::MAX),
            abi::HOST => Some(abi::PROC_NULL),
            abi::IO => Some(abi::ANY_SOURCE),
            abi::WTIME_IS_GLOBAL => Some(self.job.fabric.is_none().into()),
            abi::APPNUM => Some(0),
            abi::UNIVERSE_SIZE => Some(int(self.job.ranks.len())),
            abi::LASTUSEDCODE => Some(self.state().error_codes.last()),
            _ => None,
        }
    }
}

fn create_key(kind: Kind) -> impl Fn(&mut Call<'_>, u32, u32, u32, i32) -> Result<()> {
    move |call, on_copy, on_delete, key, extra| {
        let handle = call.state().keyvals.insert(Keyval { kind, on_copy, on_delete, extra })?;
        call.put(key, handle)
    }
}

fn free_key(call: &mut Call<'_>, key: u32) -> Result<()> {
    call.free(key, |call, key| call.state().keyvals.remove(key).map(drop))
}

fn set(kind: Kind) -> impl Fn(&mut Call<'_>, i32, i32, i32) -> Result<()> {
    move |call, handle, key, value| {
        call.check(kind, handle)?;
        let keyval = call.keyval(kind, key)?;
        call.detach(handle, key)?;
        call.attach(handle, key, keyval, value)
    }
}

fn get(kind: Kind) -> impl Fn(&mut Call<'_>, i32, i32, u32, u32) -> Result<()> {
    move |call, handle, key, value, flag| {
        let extras = call.extras(kind, handle)?;
        let fixed = extras.fixed.iter().find(|fixed| fixed.0 == key).map(|fixed| fixed.1);
        let own = extras.attributes.iter().find(|one| one.key == key).map(|one| one.value);
        let found = fixed.or(own).or_else(|| call.environment(key).filter(|_| kind == Kind::Comm));
        match found {
            Some(found) => call.put(value, found)?,
            None => call.keyval(kind, key).map(drop)?,
        }
        call.put_flag(flag, found.is_some())
    }
}

fn delete(kind: Kind) -> impl Fn(&mut Call<'_>, i32, i32) -> Result<()> {
    move |call, handle, key| {
        if !call.extras(kind, handle)?.attributes.iter().any(|one| one.key == key) {
            call.keyval(kind, key)?;
        }
        call.detach(handle, key)
    }
}
