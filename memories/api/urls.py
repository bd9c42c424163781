from memories.api import capabilities, context, export, insights, memories, namespaces, proposals, tallies
from orgtree.api.views import routes

urlpatterns = routes(
    {
        "recall": memories.Recall,
        "context": context.GiveContext,
        "commit": memories.CommitOne,
        "commit/batch": memories.CommitBatch,
        "memories/<str:memory_id>": memories.MemoryDetail,
        "memories/<str:memory_id>/history": memories.MemoryHistory,
        "memories/<str:memory_id>/retract": memories.MemoryRetract,
        "memories/<str:memory_id>/move": memories.MemoryMove,
        "memories/<str:memory_id>/renew": memories.MemoryRenew,
        "memories/<str:memory_id>/readers": memories.MemoryReaders,
        "proposals": proposals.ProposalList,
        "proposals/<str:proposal_id>/approve": proposals.ProposalApprove,
        "proposals/<str:proposal_id>/reject": proposals.ProposalReject,
        "insights": insights.InsightList,
        "users": tallies.UserList,
        "projects": tallies.ProjectList,
        "values": tallies.ValueList,
        "erase": memories.EraseMany,
        "export": export.Export,
        "namespaces": namespaces.NamespaceList,
        "namespaces/<path:address>": namespaces.NamespaceDetail,
        "capabilities": capabilities.CapabilityList,
    }
)
