//! The list of imports, and how a Rust function becomes one.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use wasmtime::{Engine, FuncType, ValRaw, ValType};

use crate::call::Call;
use crate::collective::Plan;
use crate::error::{Error, Result};
use crate::exchange::Status;
use crate::world::Phase;
use crate::{Stopped, abi};

/// Every module's imports.
const LISTS: &[&[&[Import]]] = &[
    &[crate::environment::IMPORTS],
    crate::exchange::IMPORTS,
    crate::collective::IMPORTS,
    crate::comm::IMPORTS,
    crate::datatype::IMPORTS,
    crate::object::IMPORTS,
    &[crate::op::IMPORTS],
    crate::topology::IMPORTS,
    crate::window::IMPORTS,
    crate::file::IMPORTS,
];

pub(crate) struct Import {
    pub name: &'static str,
    pub define: fn() -> Function,
}

/// Lists imports as `MPI_Name => style(function)`, where a style is a constructor of [`Function`].
/// The function takes a [`Call`] and then the C arguments: `u32` for a pointer, `i64` for an
/// `MPI_Offset` or `MPI_Count`, and `i32` for the rest.
macro_rules! imports {
    ($($name:ident => $style:ident($function:expr),)+) => {
        &[$($crate::link::Import {
            name: stringify!($name),
            define: || $crate::link::Function::$style($function),
        },)+]
    };
}
pub(crate) use imports;

pub(super) fn all() -> impl Iterator<Item = &'static Import> {
    LISTS.iter().copied().flatten().copied().flatten()
}

/// An import's position among all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "u16", try_from = "u16")]
pub(crate) struct FunctionId(u16);

impl From<FunctionId> for u16 {
    fn from(id: FunctionId) -> Self {
        id.0
    }
}

impl TryFrom<u16> for FunctionId {
    type Error = &'static str;

    #[inline]
    fn try_from(index: u16) -> Result<Self, Self::Error> {
        static COUNT: LazyLock<usize> = LazyLock::new(|| all().count());
        (usize::from(index) < *COUNT).then_some(Self(index)).ok_or("there is no such function")
    }
}

impl FunctionId {
    pub const FIRST: Self = Self(0);

    pub fn named(name: &str) -> Option<Self> {
        (0..).zip(all()).find(|(_, import)| import.name == name).map(|(index, _)| Self(index))
    }

    pub fn name(self) -> &'static str {
        self.import().name
    }

    pub(super) fn define(self) -> Function {
        (self.import().define)()
    }

    fn import(self) -> &'static Import {
        all().nth(self.0.into()).expect("an id comes from the list")
    }
}

impl fmt::Display for FunctionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

type Body = dyn Fn(&mut Call<'_>, &[ValRaw]) -> Result<ValRaw> + Send + Sync;

pub(crate) struct Function {
    pub(super) params: Vec<ValType>,
    result: ValType,
    /// It may be called before `MPI_Init` and after `MPI_Finalize`.
    anytime: bool,
    body: Box<Body>,
}

impl Function {
    /// One that returns an error code.
    pub fn plain<P, F: Callable<P, ()>>(function: F) -> Self {
        Self::new(F::params(), move |call, arguments| function.call(call, arguments))
    }

    /// As [`plain`](Self::plain), but allowed before `MPI_Init` and after `MPI_Finalize`.
    pub fn anytime<P, F: Callable<P, ()>>(function: F) -> Self {
        Self { anytime: true, ..Self::plain(function) }
    }

    /// One that takes nothing and returns a `double`.
    pub fn seconds(function: fn(&Call<'_>) -> f64) -> Self {
        let body = Box::new(move |call: &mut Call<'_>, _: &[ValRaw]| {
            Ok(ValRaw::f64(function(call).to_bits()))
        });
        Self { params: Vec::new(), result: ValType::F64, anytime: true, body }
    }

    /// The blocking form of a collective, from the function that plans it.
    pub fn blocking<P, F: Callable<P, Plan>>(function: F) -> Self {
        Self::new(F::params(), move |call, arguments| {
            let plan = function.call(call, arguments)?;
            call.perform(plan)
        })
    }

    /// The non-blocking form of a collective, which has a request as its last parameter.
    pub fn immediate<P, F: Callable<P, Plan>>(function: F) -> Self {
        let mut params = F::params();
        let last = params.len();
        params.push(ValType::I32);
        Self::new(params, move |call, arguments| {
            let plan = function.call(call, &arguments[..last])?;
            call.hand_out(arguments[last].get_u32(), |call| call.begin(plan))
        })
    }

    /// The form with a request, as its last parameter, of a function that does all its work at once.
    pub fn finished<P, F: Callable<P, ()>>(function: F) -> Self {
        let mut params = F::params();
        let last = params.len();
        params.push(ValType::I32);
        Self::new(params, move |call, arguments| {
            call.hand_out(arguments[last].get_u32(), |call| {
                function.call(call, &arguments[..last])?;
                call.finished_request(Status::EMPTY)
            })
        })
    }

    fn new(
        params: Vec<ValType>,
        body: impl Fn(&mut Call<'_>, &[ValRaw]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let body = Box::new(move |call: &mut Call<'_>, arguments: &[ValRaw]| {
            body(call, arguments).map(|()| ValRaw::i32(abi::SUCCESS))
        });
        Self { params, result: ValType::I32, anytime: false, body }
    }

    pub(super) fn ty(&self, engine: &Engine) -> FuncType {
        FuncType::new(engine, self.params.iter().cloned(), [self.result.clone()])
    }
}

impl Call<'_> {
    #[inline]
    pub(super) fn run(
        &mut self,
        function: &Function,
        arguments: &[ValRaw],
    ) -> wasmtime::Result<ValRaw> {
        let result = if function.anytime || self.rank.is_in(Phase::Initialized) {
            (function.body)(self, arguments)
        } else {
            Err(self.out_of_phase())
        };
        if self.rank.has_threads() {
            // The call may have done what another thread of the rank waits for.
            self.unlock();
            self.job.ring(self.rank);
        }
        if let Some(network) = &self.job.network {
            let state = self.state();
            let has_offers = state.queues.offered.iter().next().is_some();
            network.pace.expose(has_offers || state.windows.iter().next().is_some());
        }
        result.or_else(|error| self.fail(error))
    }

    #[cold]
    fn fail(&mut self, error: Error) -> wasmtime::Result<ValRaw> {
        match error {
            Error::Mistake(mistake) => match self.handle(*mistake) {
                Ok(code) => Ok(ValRaw::i32(code)),
                Err(error) => self.fail(error.fatal()),
            },
            Error::Stopped => {
                self.come_to_rest();
                Err(self.guest.silently(Stopped.into()))
            }
            Error::Guest(error) => Err(error),
        }
    }
}

/// A wasm value that a C argument arrives as.
pub(crate) trait Argument {
    const TYPE: ValType;
    fn from_raw(value: &ValRaw) -> Self;
}

macro_rules! arguments {
    ($($Type:ty: $wasm:ident $get:ident,)+) => {$(
        impl Argument for $Type {
            const TYPE: ValType = ValType::$wasm;

            #[inline]
            fn from_raw(value: &ValRaw) -> Self {
                value.$get()
            }
        }
    )+};
}

arguments! { i32: I32 get_i32, u32: I32 get_u32, i64: I64 get_i64, }

/// A function of a [`Call`] and of arguments.
pub(crate) trait Callable<Params, R>: Send + Sync + 'static {
    fn params() -> Vec<ValType>;
    fn call(&self, call: &mut Call<'_>, arguments: &[ValRaw]) -> Result<R>;
}

/// Implements [`Callable`] for this many arguments, and for each lesser number.
macro_rules! callables {
    () => { callables!(@one); };
    ($first:ident: $First:ident $($value:ident: $Type:ident)*) => {
        callables!(@one $first: $First $($value: $Type)*);
        callables!($($value: $Type)*);
    };
    (@one $($value:ident: $Type:ident)*) => {
        impl<Fun, R, $($Type: Argument),*> Callable<($($Type,)*), R> for Fun
        where
            Fun: Fn(&mut Call<'_>, $($Type),*) -> Result<R> + Send + Sync + 'static,
        {
            fn params() -> Vec<ValType> {
                vec![$($Type::TYPE),*]
            }

            #[inline]
            fn call(&self, call: &mut Call<'_>, arguments: &[ValRaw]) -> Result<R> {
                let [$($value),*] = arguments else { unreachable!("wasmtime checks the type") };
                self(call, $($Type::from_raw($value)),*)
            }
        }
    };
}

callables!(a: A b: B c: C d: D e: E f: F g: G h: H i: I j: J k: K l: L m: M);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_listed_twice() {
        let mut seen = std::collections::HashSet::new();
        let twice: Vec<_> =
            all().map(|import| import.name).filter(|&name| !seen.insert(name)).collect();
        assert_eq!(twice, [""; 0]);
    }
}
