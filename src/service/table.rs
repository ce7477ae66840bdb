//! Every use case, with the role that it needs and the limits that it counts against.

use std::fmt;

/// What a caller may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Transforms only.
    Serve,
    /// Mirroring too, which reveals whole fits.
    Follow,
    /// Everything.
    Admin,
}

impl Role {
    /// Whether it may make a call that `needs` a role. Each role includes those before it.
    pub(super) fn includes(self, needs: Self) -> bool {
        self >= needs
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The limits that a call counts against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    /// Only that of health checks, which must be answered even when the server is full.
    Probe,
    /// `--max-connections`, `--max-calls` and `--max-in-flight`.
    Call,
    /// Those, and `--max-fits`.
    Fit,
}

/// A use case as a type. They are all in [`to`].
pub trait Purpose: Send + Sync + 'static {
    /// The same use case as a value.
    const USE_CASE: UseCase;
}

macro_rules! use_cases {
    ($($(#[$doc:meta])+ $name:ident: $role:expr, $cost:ident;)+) => {
        /// Something that a caller can ask for, whichever door it comes through.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum UseCase {
            $($(#[$doc])+ $name,)+
        }

        impl UseCase {
            /// The least role that may ask for it, or `None` if anyone may.
            pub fn role(self) -> Option<Role> {
                use Role::*;
                match self {
                    $(Self::$name => $role,)+
                }
            }

            /// The limits that it counts against.
            pub fn cost(self) -> Cost {
                match self {
                    $(Self::$name => Cost::$cost,)+
                }
            }
        }

        /// What a caller can be admitted to, as in `Admitted<to::TransformRows>`.
        pub mod to {
            $(
                $(#[$doc])+
                pub enum $name {}

                impl super::Purpose for $name {
                    const USE_CASE: super::UseCase = super::UseCase::$name;
                }
            )+
        }
    };
}

use_cases! {
    /// Asks whether the server is live or ready.
    CheckHealth: None, Probe;

    /// Computes features, and journals the request.
    TransformRows: Some(Serve), Call;
    /// Says what a version reads and writes.
    GetSignature: Some(Serve), Call;
    /// Says whether a version can transform now.
    ProbeVersion: Some(Serve), Call;
    /// Describes the program and its protocols, and nothing in the store.
    DescribeApi: Some(Serve), Call;

    /// Gives a follower every change to versions and aliases.
    WatchHub: Some(Follow), Call;
    /// Gives a follower a version's stored fit.
    FetchFit: Some(Follow), Call;
    /// Takes what a follower has to hand in.
    ReceiveShipment: Some(Follow), Call;

    /// Fits a spec to rows.
    FitPipeline: Some(Admin), Fit;
    /// Gives a version with windows newer rows, as a child.
    UpdateVersion: Some(Admin), Fit;
    /// Records a distribution as a split.
    ObserveSplit: Some(Admin), Fit;
    /// Makes a child version from recorded splits.
    ResmoothVersion: Some(Admin), Fit;
    /// Stores an exported version.
    ImportVersion: Some(Admin), Fit;

    /// Reads a spec as a fit would.
    CheckSpec: Some(Admin), Call;
    /// Traces one row, which reveals statistics of the training labels.
    ExplainRow: Some(Admin), Call;
    /// Lists the pipelines.
    ListPipelines: Some(Admin), Call;
    /// Lists a pipeline's versions.
    ListVersions: Some(Admin), Call;
    /// Describes a version in full.
    GetVersion: Some(Admin), Call;
    /// Lists what a step learned for each category.
    GetTable: Some(Admin), Call;
    /// Compares two versions.
    DiffVersions: Some(Admin), Call;
    /// Leaves only a version's tombstone.
    DeleteVersion: Some(Admin), Call;
    /// Makes a draft a version.
    PublishDraft: Some(Admin), Call;
    /// Gives a version as one file.
    ExportVersion: Some(Admin), Call;
    /// Sets, rolls back or removes an alias.
    MoveAlias: Some(Admin), Call;
    /// Lists an alias's moves.
    ListAliasMoves: Some(Admin), Call;
    /// Compares a split with training.
    GetDrift: Some(Admin), Call;
    /// Renders a version's report.
    GetReport: Some(Admin), Call;
    /// Finds journal records.
    SearchJournal: Some(Admin), Call;
    /// Recomputes a journalled request.
    VerifyRecords: Some(Admin), Call;
    /// Looks for damage in the store.
    CheckStore: Some(Admin), Call;
    /// Mends damage in the store.
    RepairStore: Some(Admin), Call;
    /// Copies the store.
    BackUpStore: Some(Admin), Call;

    /// Whatever a door does not know. It does nothing, and only an admin is told that it does not exist.
    Unlisted: Some(Admin), Call;
}
